"""Results of the CUDA driver API that envdoctor tells apart. Source: CUresult in cuda.h."""

OUT_OF_MEMORY = 2
NOT_INITIALIZED = 3
STUB_LIBRARY = 34
DEVICE_UNAVAILABLE = 46
NO_DEVICE = 100
INVALID_DEVICE = 101
TOO_MANY_PEERS = 711
SYSTEM_NOT_READY = 802
SYSTEM_DRIVER_MISMATCH = 803
COMPAT_NOT_SUPPORTED = 804
UNKNOWN = 999

#: The driver cannot use an image. With lazy loading, any call may be the one to say so.
IMAGE_REFUSED = (200, 209, 218, 221, 222, 223, 300, 500)
