"""A three-layer perceptron of MNIST's shape, trained with Adam on random digits."""

import chainer
import cupy
import numpy
from chainer import functions, links

random = numpy.random.RandomState(0)
layers = chainer.Sequential(
    links.Linear(784, 100), functions.relu, links.Linear(100, 100), functions.relu, links.Linear(100, 10)
)
layers.to_device("@cupy:0")
optimizer = chainer.optimizers.Adam().setup(layers)
for step in range(5):
    images = cupy.asarray(random.rand(100, 784).astype("float32"))
    labels = cupy.asarray(random.randint(10, size=100).astype("int32"))
    loss = functions.softmax_cross_entropy(layers(images), labels)
    layers.cleargrads()
    loss.backward()
    optimizer.update()
    print(step, float(loss.array))
