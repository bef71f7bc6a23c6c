"""Whole models with random weights, for one image or one sequence."""

from collections.abc import Callable

from network import Network, Value


def resnet50(net: Network) -> Value:
    x = net.max_pool(net.convolution(net.input([1, 3, 224, 224]), 64, 7, 2, activation="Relu"))
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = net.convolution(x, width, 1, activation="Relu")
            y = net.convolution(net.convolution(y, width, 3, stride, activation="Relu"), 4 * width, 1)
            x = net.add(y, net.convolution(x, 4 * width, 1, stride) if block == 0 else x, "Relu")
    return net.linear(net.global_average(x), 1000)


def mobilenet_v2(net: Network) -> Value:
    x = net.convolution(net.input([1, 3, 224, 224]), 32, 3, 2, activation="Clip")
    for width, blocks, stride in ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)):
        for block in range(blocks):
            y = x if width == 16 else net.convolution(x, 6 * x.sizes[1], 1, activation="Clip")
            y = net.convolution(y, y.sizes[1], 3, stride if block == 0 else 1, y.sizes[1], "Clip")
            y = net.convolution(y, width, 1)
            x = y if block == 0 else net.add(x, y)
    return net.linear(net.global_average(net.convolution(x, 1280, 1, activation="Clip")), 1000)


def attend(net: Network, x: Value, context: Value, heads: int) -> Value:
    width = x.sizes[2]
    q, k, v = (net.linear(y, width) for y in (x, context, context))
    return net.linear(net.attention(q, k, v, heads), width)


def bert_base(net: Network) -> Value:
    """The encoder, on 128 embedded tokens."""
    x = net.input([1, 128, 768])
    for _ in range(12):
        x = net.layer_norm(net.add(x, attend(net, x, x, 12)))
        x = net.layer_norm(net.add(x, net.linear(net.linear(x, 3072, "Gelu"), 768)))
    return x


def unet_block(net: Network) -> Value:
    """A residual block and a transformer of Stable Diffusion's second level."""
    width = 640
    x = y = net.input([1, width, 32, 32])
    for _ in range(2):
        y = net.convolution(net.swish(net.group_norm(y)), width, 3)
    x = net.add(x, y)
    t = net.transpose(net.reshape(net.convolution(net.group_norm(x), width, 1), [1, width, 1024]))
    y = net.layer_norm(t)
    t = net.add(t, attend(net, y, y, 8))
    t = net.add(t, attend(net, net.layer_norm(t), net.input([1, 77, 768]), 8))
    y = net.layer_norm(t)
    t = net.add(t, net.linear(net.multiply(net.linear(y, 4 * width), net.linear(y, 4 * width, "Gelu")), width))
    return net.add(x, net.convolution(net.reshape(net.transpose(t), x.sizes), width, 1))


def decoder(net: Network, tokens: int, past: int) -> Value:
    """Two layers with the sizes of TinyLlama's."""
    width, size, key_width, inner = 2048, 64, 256, 5632
    x = net.input([1, tokens, width])
    for _ in range(2):
        y = net.rms_norm(x)
        q, k = (net.rotary(net.four_bit_linear(y, count), size, past) for count in (width, key_width))
        y = net.causal_attention(q, k, net.four_bit_linear(y, key_width), size, past)
        x = net.add(x, net.four_bit_linear(y, width))
        y = net.rms_norm(x)
        y = net.multiply(net.swish(net.four_bit_linear(y, inner)), net.four_bit_linear(y, inner))
        x = net.add(x, net.four_bit_linear(y, width))
    return x


MODELS: dict[str, Callable[[Network], Value]] = {
    "ResNet-50": resnet50,
    "MobileNetV2": mobilenet_v2,
    "BERT-base": bert_base,
    "UNet block": unet_block,
    "4-bit decoder, prompt of 128": lambda net: decoder(net, 128, 0),
    "4-bit decoder, token 256": lambda net: decoder(net, 1, 255),
}
