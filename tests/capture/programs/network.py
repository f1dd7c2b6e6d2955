"""Runs a small classifier through ncnn's Vulkan layers, and prints its scores. The weights are seeded noise."""

import sys
import tempfile

import ncnn
import numpy as np

NETWORK = """7767517
10 11
Input data 0 1 data
Convolution stem 1 1 data stem 0=8 1=3 4=1 5=1 6=216 9=1
Split fork 1 2 stem left right
ConvolutionDepthWise depth 1 1 left depth 0=8 1=3 4=1 5=1 6=72 7=8
BinaryOp join 2 1 depth right join 0=0
Pooling pool 1 1 join pool 0=0 1=2 2=2
Convolution point 1 1 pool point 0=16 1=1 5=1 6=128
Sigmoid squash 1 1 point squash
InnerProduct dense 1 1 squash dense 0=10 1=1 2=10240
Softmax scores 1 1 dense scores 0=0 1=1
"""
# The weights and the biases of each layer that has any.
SIZES: list[tuple[int, int]] = [(216, 8), (72, 8), (128, 16), (10240, 10)]
# Comes before weights that are 32-bit floats.
PLAIN: bytes = bytes(4)


def main() -> int:
    random = np.random.default_rng(1)

    def noise(*shape: int) -> np.ndarray:
        return random.uniform(-0.3, 0.3, shape).astype(np.float32)

    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.set_vulkan_device(0)
    net.load_param_mem(NETWORK)
    with tempfile.NamedTemporaryFile() as model:
        for weights, biases in SIZES:
            model.write(PLAIN + noise(weights).tobytes() + noise(biases).tobytes())
        model.flush()
        net.load_model(model.name)
    picture = noise(3, 16, 16)
    with net.create_extractor() as extractor:
        extractor.input("data", ncnn.Mat(picture))
        status, scores = extractor.extract("scores")
    print(np.array(scores).tolist())
    net.clear()
    # Left to its exit handler, this would come after the validation layer has been torn down.
    ncnn.destroy_gpu_instance()
    return status


if __name__ == "__main__":
    sys.exit(main())
