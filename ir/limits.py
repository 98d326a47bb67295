"""The largest inputs that tepal takes. Each is well above real use."""

MAX_SOURCE_BYTES = 64 << 20  # holds a table of eight million f32 weights, in hexadecimal
MAX_MODEL_BYTES = 256 << 20  # of an ONNX file: as many f32 weights as `MAX_TOTAL_WORDS`
MAX_NESTING = 64  # of regions, attributes, expressions and calls; it keeps recursion within Python's stack
MAX_MEMORY_WORDS = 1 << 24  # in one array: more than the block RAM of any FPGA
MAX_TOTAL_WORDS = 1 << 26  # in the arrays of one function; the reference run takes some 50 bytes for each
MAX_RANK = 32  # of an array or a vector
MAX_INTEGER_WIDTH = 1024
MAX_LITERAL_LENGTH = 2048  # in characters: the widest integer in binary, twice over
MAX_VECTOR_ELEMENTS = 4096  # each becomes hardware of its own
MAX_COPIES = 4096  # of the calls in a Python kernel, or of an unrolled loop's body: each is translated anew
MAX_LANES = 1024
MAX_BANKS = 4096
MAX_RUNS = 1_000_000  # of one simulation
