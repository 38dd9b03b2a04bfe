    .section .rodata
    .globl gshim_torch_script
    .hidden gshim_torch_script
gshim_torch_script:
    .incbin "torch/annotate.py"
    .byte 0

    .section .note.GNU-stack, "", %progbits
