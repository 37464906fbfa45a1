"""torchsparse's switches. Programs read and set them, but they change nothing here."""

benchmark = allow_tf32 = False
allow_fp16 = True
hash_rsv_ratio = 2
