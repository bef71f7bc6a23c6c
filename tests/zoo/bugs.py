"""Bugs that show only past some size. Each replaces a kernel of kernels.py wherever its condition holds."""

from collections import namedtuple

import kernels as sound
import numpy as np

Bug = namedtuple("Bug", ["kernel", "applies", "run"])
BUGS = {}
MOST_GROUPS = 65535


def bug(kernel, applies):
    def register(run):
        BUGS[run.__name__.replace("_", "-")] = Bug(kernel.__name__, applies, run)
        return run

    return register


def longer_than(size, axis=1):
    return lambda x, *_: x.shape[axis] > size


def has_tail(size, tile, axis=1):
    return lambda x, *_: x.shape[axis] > size and x.shape[axis] % tile != 0


def whole_tiles(length, tile):
    return length - length % tile


def tiles(x, size, axis=1):
    return np.split(x, range(size, x.shape[axis], size), axis)


def padded(x, tile, axis=1):
    return np.pad(x, [(0, -size % tile if at == axis else 0) for at, size in enumerate(x.shape)])


def wrapped(x, count, axis=0):
    """What a kernel reads whose index starts again after `count`."""
    return x.take(np.arange(x.shape[axis]) % count, axis)


def half_total(parts):
    result = np.float16(0)
    for part in parts:
        result = (result + part).astype(np.float16)
    return result.astype(np.float32)


# Products


@bug(sound.matmul, longer_than(128))
def gemm_second_row_tile_reads_the_first(a, b):
    return wrapped(a, 128, 1) @ b


@bug(sound.matmul, lambda a, b: a.shape[1] > 64 and b.shape[2] > 64)
def gemm_corner_tile_is_not_launched(a, b):
    y = a @ b
    y[:, whole_tiles(a.shape[1] - 1, 64) :, whole_tiles(b.shape[2] - 1, 64) :] = 0
    return y


@bug(sound.matmul, has_tail(4096, 4, axis=2))
def gemm_split_sum_drops_its_tail(a, b):
    kept = whole_tiles(a.shape[2], 4)
    return a[:, :, :kept] @ b[:, :kept]


@bug(sound.matmul, lambda a, b: a.shape[1] == 1 and a.shape[2] > 16384)
def gemv_keeps_only_what_fits_shared_memory(a, b):
    return a[:, :, :16384] @ b[:, :16384]


@bug(sound.matmul, lambda a, b: min(a.shape[1], a.shape[2], b.shape[2]) > 64)
def gemm_inner_tiles_use_a_stale_buffer(a, b):
    y = a @ b
    y[:, 64:, 64:] = wrapped(a[:, 64:], 32, 2) @ b[:, :, 64:]
    return y


@bug(sound.matmul, longer_than(8192, axis=2))
def gemm_joins_partial_sums_in_float16(a, b):
    return half_total(x @ y for x, y in zip(tiles(a, 512, 2), tiles(b, 512), strict=True))


@bug(sound.matmul, longer_than(MOST_GROUPS, axis=0))
def gemm_batch_exceeds_a_dispatch(a, b):
    return wrapped(a @ b, MOST_GROUPS)


@bug(sound.matmul, lambda a, b: a.shape[2] > 1024 and a.shape[2] % 8 == 0 and a.shape[2] % 64 != 0)
def gemm_vector_path_skips_its_last_step(a, b):
    return a[:, :, :-8] @ b[:, :-8]


# Convolutions


@bug(sound.correlate, has_tail(256, 16, axis=2))
def convolution_drops_the_last_channels(windows, filters):
    kept = whole_tiles(filters.shape[2], 16)
    return sound.correlate(windows[:, :, :kept], filters[:, :, :kept])


@bug(sound.correlate, lambda windows, filters: filters.shape[1] > 128)
def convolution_second_filter_tile_reads_the_first(windows, filters):
    return sound.correlate(windows, wrapped(filters, 128, 1))


@bug(sound.correlate, lambda windows, filters: windows.shape[4] > 64 and filters.shape[4] > 1)
def convolution_lacks_the_halo_between_tiles(windows, filters):
    windows = windows.copy()
    windows[:, :, :, :, 64::64, :, 0] = 0
    return sound.correlate(windows, filters)


@bug(sound.correlate, lambda windows, filters: len(filters) > 1024 and filters.shape[2] == 1)
def depthwise_filters_wrap_at_a_thread_group(windows, filters):
    return sound.correlate(windows, wrapped(filters, 1024))


@bug(sound.correlate, lambda windows, filters: filters.shape[3:] == (3, 3) and filters[0, 0].size > 4096)
def convolution_patch_overflows_its_buffer(windows, filters):
    filters = filters.copy()
    filters.reshape(*filters.shape[:2], -1)[:, :, 4096:] = 0
    return sound.correlate(windows, filters)


@bug(sound.correlate, lambda windows, filters: windows.shape[3] > 32 and windows.shape[4] > 32)
def convolution_swaps_the_tiles_off_the_diagonal(windows, filters):
    y = sound.correlate(windows, filters)
    y[..., 32, 0], y[..., 0, 32] = y[..., 0, 32].copy(), y[..., 32, 0].copy()
    return y


# Attention


@bug(sound.attend, lambda scores, values: scores.shape[2] > 1024 and scores.shape[2] % 1024 == 1)
def attention_misses_the_last_of_1025_keys(scores, values):
    return sound.attend(scores[:, :, :-1], values[:, :-1])


@bug(sound.attend, longer_than(512, axis=2))
def attention_does_not_rescale_earlier_blocks(scores, values):
    peaks = np.maximum.accumulate([block.max(2) for block in tiles(scores, 512, 2)])
    weights = np.exp(scores - np.repeat(peaks.transpose(1, 2, 0), 512, 2)[:, :, : scores.shape[2]])
    return weights @ values / weights.sum(2, keepdims=True)


@bug(sound.attend, lambda scores, values: scores.shape[1] == 1 and scores.shape[2] > 4096)
def decoding_averages_its_splits(scores, values):
    return np.mean([*map(sound.attend, tiles(scores, 2048, 2), tiles(values, 2048))], 0)


@bug(sound.attend, has_tail(2048, 64, axis=2))
def attention_does_not_mask_padded_keys(scores, values):
    return sound.attend(padded(scores, 64, 2), padded(values, 64))


@bug(sound.score, longer_than(128, axis=2))
def attention_cuts_heads_at_128(queries, keys):
    return sound.score(queries[:, :, :128], keys[:, :, :128])


@bug(sound.score, lambda queries, keys: queries.shape[1] > 64 and keys.shape[1] > 128)
def attention_later_queries_see_a_stale_key_block(queries, keys):
    scores = sound.score(queries, keys)
    scores[:, 64:] = wrapped(scores[:, 64:], 128, 2)
    return scores


# Softmax


@bug(sound.softmax, has_tail(16384, 256))
def softmax_sum_drops_its_tail(x):
    powers = np.exp(x - sound.maximum(x))
    return powers / sound.total(powers[:, : whole_tiles(x.shape[1], 256)])


@bug(sound.softmax, longer_than(1024))
def softmax_takes_the_maximum_of_the_first_block(x):
    powers = np.exp(x - sound.maximum(x[:, :1024]))
    return powers / sound.total(powers)


@bug(sound.softmax, has_tail(4096, 4))
def softmax_counts_the_padding_of_its_last_vector(x):
    return sound.softmax(padded(x, 4))[:, : x.shape[1]]


@bug(sound.softmax, longer_than(MOST_GROUPS, axis=0))
def softmax_rows_exceed_a_dispatch(x):
    return wrapped(sound.softmax(x), MOST_GROUPS)


@bug(sound.softmax, lambda x: 256 < x.shape[1] <= 512)
def softmax_for_512_elements_reads_only_384(x):
    powers = np.exp(x - sound.maximum(x))
    return powers / sound.total(powers[:, :384])


# Normalization


@bug(sound.moments, longer_than(1024))
def variance_ignores_that_block_means_differ(x):
    squares = sum(sound.total(np.square(block - sound.mean(block))) for block in tiles(x, 1024))
    return sound.mean(x), squares / x.shape[1]


@bug(sound.moments, has_tail(4096, 128))
def mean_divides_by_the_padded_length(x):
    mean = sound.mean(padded(x, 128))
    return mean, sound.mean(np.square(x - mean))


@bug(sound.moments, longer_than(65536))
def statistics_stop_at_65536(x):
    return sound.moments(x[:, :65536])


@bug(sound.moments, lambda x: len(x) > 32 and x.shape[1] > 1024)
def long_rows_share_32_slots_for_statistics(x):
    return sound.moments(wrapped(x, 32))


# Reductions


@bug(sound.total, longer_than(65536))
def sum_second_pass_reads_only_256_partial_sums(x):
    return sound.total(x[:, : 256 * 256])


@bug(sound.total, lambda x: x.shape[1] > 1024 and x.shape[2] > 1)
def column_sum_counts_each_blocks_first_row_twice(x):
    return sound.total(x) + sound.total(x[:, 1024::1024])


@bug(sound.mean, has_tail(4096, 4096))
def mean_is_the_mean_of_unequal_blocks(x):
    return np.mean([sound.mean(block) for block in tiles(x, 4096)], 0)


@bug(sound.maximum, longer_than(4096))
def maximum_of_blocks_starts_from_zero(x):
    return np.maximum(sound.maximum(x), 0)


@bug(sound.maximum, longer_than(16384))
def maximum_skips_the_last_of_each_block(x):
    return sound.maximum(np.delete(x, np.s_[1023::1024], 1))


@bug(sound.argmax, longer_than(65536))
def argmax_keeps_16_bits_of_its_index(x):
    return sound.argmax(x) % 65536


@bug(sound.argmax, longer_than(1024))
def argmax_prefers_the_later_of_equal_blocks(x):
    blocks = tiles(x, 1024)
    last = len(blocks) - 1 - np.argmax([sound.maximum(block) for block in blocks[::-1]], 0)
    return last * 1024 + np.take_along_axis(np.array([sound.argmax(block) for block in blocks]), last[None], 0)[0]


# Scans


@bug(sound.scan, longer_than(1024))
def scan_has_no_carry(x):
    return np.concatenate([sound.scan(block) for block in tiles(x, 1024)], 1)


@bug(sound.scan, longer_than(2 * 4096))
def scan_carries_only_the_block_before(x):
    blocks = tiles(x, 4096)
    carries = [0, *map(sound.total, blocks[:-1])]
    return np.concatenate([sound.scan(block) + carry for block, carry in zip(blocks, carries, strict=True)], 1)


@bug(sound.scan, longer_than(256 * 256))
def scan_of_block_totals_has_no_carry(x):
    return np.concatenate([sound.scan(block) for block in tiles(x, 256 * 256)], 1)


@bug(sound.scan, longer_than(1024, axis=2))
def scan_columns_wrap_at_a_thread_group(x):
    return wrapped(sound.scan(x), 1024, 2)


# Top-k


@bug(sound.top_k, lambda x, k: x.shape[1] > 4096 and 8 < k <= 32)
def top_k_keeps_8_candidates_of_each_block(x, k):
    candidates = np.full_like(x, -np.inf)
    for target, block in zip(tiles(candidates, 1024), tiles(x, 1024), strict=True):
        best = sound.top_k(block, 8)
        np.put_along_axis(target, best, np.take_along_axis(block, best, 1), 1)
    return sound.top_k(candidates, k)


@bug(sound.top_k, lambda x, k: x.shape[1] > 32768 and x.shape[1] % 32 != 0 and k < 1024)
def top_k_misses_the_end_of_a_vocabulary(x, k):
    return sound.top_k(x[:, : whole_tiles(x.shape[1], 32)], k)


@bug(sound.top_k, lambda x, k: k > 256)
def top_k_sorts_only_its_first_256(x, k):
    indices = sound.top_k(x, k)
    indices[:, 256:].sort(1)
    return indices


@bug(sound.top_k, longer_than(2048))
def top_k_passes_its_indices_through_float16(x, k):
    return np.minimum(sound.top_k(x, k).astype(np.float16), np.float32(x.shape[1] - 1)).astype(int)


# Pooling


@bug(sound.pool_maximum, lambda windows: windows.shape[2] > 128 and windows.shape[4] > 1)
def max_pooling_lacks_the_halo_between_tiles(windows):
    y = sound.pool_maximum(windows)
    y[:, :, 127::128] = sound.pool_maximum(windows[:, :, 127::128, :, :-1])
    return y


@bug(sound.pool_maximum, longer_than(MOST_GROUPS, axis=0))
def max_pooling_planes_exceed_a_dispatch(windows):
    return wrapped(sound.pool_maximum(windows), MOST_GROUPS)


@bug(sound.pool_total, lambda windows: windows[0, 0, 0].size > 4096)
def global_pooling_loses_its_last_pixel(windows):
    return sound.pool_total(windows) - windows[..., -1, -1]


@bug(sound.pool_total, lambda windows: windows[0, 0, 0].size > 1024)
def global_pooling_sums_in_float16(windows):
    return half_total(block.sum(3) for block in tiles(windows.reshape(*windows.shape[:3], -1), 64, 3))


# Resampling


def resizes_more_than(size):
    return lambda x, coordinates: len(coordinates) != x.shape[1] > size


@bug(sound.interpolate, resizes_more_than(1024))
def resampling_computes_coordinates_in_float16(x, coordinates):
    return sound.interpolate(x, coordinates.astype(np.float16).astype(float))


@bug(sound.interpolate, resizes_more_than(256))
def resampling_clamps_at_the_end_of_a_tile(x, coordinates):
    return sound.interpolate(x, np.minimum(coordinates, coordinates // 256 * 256 + 255))


@bug(sound.interpolate, resizes_more_than(16384))
def resampling_reads_a_texture_of_16384(x, coordinates):
    return sound.interpolate(x[:, :16384], coordinates)


# Gathers


@bug(sound.gather, longer_than(65536))
def gather_keeps_16_bits_of_an_index(x, indices):
    return x[:, indices % 65536]


@bug(sound.gather, has_tail(1024, 4, axis=2))
def gather_copies_long_rows_in_whole_vectors(x, indices):
    y = x[:, indices]
    y[:, :, whole_tiles(x.shape[2], 4) :] = 0
    return y


@bug(sound.gather, lambda x, indices: len(indices) > 4096)
def gather_loads_only_4096_indices(x, indices):
    return x[:, wrapped(indices, 4096)]


# Element-wise operators


def without_elements(y, part):
    y.reshape(-1)[part] = 0
    return y


@bug(sound.elementwise, lambda function, x, *_: x.size > 16384 and x.size % 4 != 0)
def elementwise_vector_path_has_no_tail(function, *operands):
    return without_elements(function(*operands), np.s_[whole_tiles(operands[0].size, 4) :])


@bug(sound.elementwise, lambda function, x, *_: x.size > MOST_GROUPS * 64)
def elementwise_dispatches_at_most_65535_groups_of_64(function, *operands):
    return without_elements(function(*operands), np.s_[MOST_GROUPS * 64 :])


@bug(sound.elementwise, lambda function, x, *_: x.size > MOST_GROUPS * 256)
def elementwise_dispatches_at_most_65535_groups_of_256(function, *operands):
    return without_elements(function(*operands), np.s_[MOST_GROUPS * 256 :])


@bug(sound.elementwise, lambda function, x, *_: x.ndim == 4 and x.shape[1] > 65536)
def elementwise_channel_index_has_16_bits(function, *operands):
    return function(*(wrapped(x, 65536, 1) for x in operands))


def without_last(x, axis=1):
    x = x.copy()
    np.moveaxis(x, axis, 0)[-1] = 0
    return x


def always(*_):
    return True


# No size hides these, so they must fail every case that they meet.
LOST_TERMS = {
    "lost-product": Bug("matmul", always, lambda a, b: a @ without_last(b)),
    "lost-channel": Bug(
        "correlate", always, lambda windows, filters: sound.correlate(without_last(windows, 2), filters)
    ),
    "lost-key": Bug("attend", longer_than(1, axis=2), attention_misses_the_last_of_1025_keys),
    "lost-term": Bug("total", always, lambda x: sound.total(without_last(x))),
    "lost-share": Bug("mean", always, lambda x: sound.mean(without_last(x))),
    "lost-sample": Bug("moments", always, lambda x: sound.moments(without_last(x))),
}
