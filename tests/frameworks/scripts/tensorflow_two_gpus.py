"""Work on each of two GPUs, and a sum that brings their results together."""

import tensorflow as tf

print(len(tf.config.list_physical_devices("GPU")), "GPUs")
for step in range(3):
    results = []
    for gpu in range(2):
        with tf.device(f"/GPU:{gpu}"):
            images = tf.nn.depthwise_conv2d(tf.random.normal([4, 16, 16, 3]), tf.ones([3, 3, 3, 1]), [1] * 4, "SAME")
            results.append(tf.matmul(tf.reshape(images, [4, -1]), tf.random.uniform([768, 8])))
    with tf.device("/GPU:0"):
        print(step, tf.add_n(results).numpy().shape)
