"""The texture, stereo and Ambisonic statistics, against physics and their invariances."""

import numpy as np
import pytest
import scipy.fft
import scipy.ndimage
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import factorial, lpmv

from sonoscene.config import load_feature
from sonoscene.errors import InputError
from sonoscene.features.modulation import changes, moving_mean
from sonoscene.features.piece import Piece

# The tests' sounds are at 32 kHz, where both types have more tiers to keep apart.
WIDE = {"sample_rate": 32_000, "file_rates": "8000,16000,22050,32000"}
LENGTHS = {"frame_length": 1024, "hop_length": 320}
TEXTURE = load_feature(
    "texture", **WIDE, **LENGTHS, num_bands="48,16,8,8", fine_hop_length=32, line_frame_length=2048
)
BANDS = load_feature("bands", **WIDE, **LENGTHS, num_bands="24,12,6,6")
STEREO, AMBISONIC = map(load_feature, ["stereo", "ambisonic"])
CHANNELS = [(TEXTURE, 1), (BANDS, 1), (STEREO, 2), (AMBISONIC, 25)]
every_type = pytest.mark.parametrize(
    "feature, channels", CHANNELS, ids=["texture", "bands", "stereo", "ambisonic"]
)
quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
FULL = 24000  # a bandwidth that fills every tier
RATE = 16000  # of the spatial types


def noise(channels, samples, seed=0):
    return np.random.default_rng(seed).standard_normal((channels, samples)).astype(np.float32)


def band_noise(channels, samples, rate, low, high):
    hz = np.fft.rfftfreq(samples, 1 / rate)
    return scipy.fft.irfft(scipy.fft.rfft(noise(channels, samples, 1)) * ((low < hz) & (hz < high)))


def harmonics(azimuth, elevation, order=4):
    """ACN/SN3D gains, (channels, ...), of directions in degrees."""
    azimuth, elevation = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
    gains = []
    for n in range(order + 1):
        for m in range(-n, n + 1):
            k = abs(m)
            norm = (-1) ** k * np.sqrt((2 - (m == 0)) * factorial(n - k) / factorial(n + k))
            around = np.sin(k * azimuth) if m < 0 else np.cos(k * azimuth)
            gains.append(norm * lpmv(k, n, np.sin(elevation)) * around)
    return np.array(gains)


def field(azimuths, elevations, order=4, seconds=2):
    """Independent noises of equal power from these directions."""
    return harmonics(azimuths, elevations, order) @ noise(len(azimuths), seconds * RATE)


def assert_same(these, those, tolerance):
    assert len(these) == len(those) > 0
    for this, that in zip(these, those):
        np.testing.assert_allclose(this, that, atol=tolerance)


@every_type
@quick
@given(
    length=st.sampled_from([1, 2, 3]) | st.integers(1, 9000),
    gain=st.sampled_from([0, 1e-30, 1, 1e30]),
    kind=st.sampled_from(["noise", "constant", "click"]),
)
def test_any_piece_gives_finite_tiers_of_the_stated_widths(feature, channels, length, gain, kind):
    shape = {
        "noise": noise(channels, length),
        "constant": np.ones(length),
        "click": np.arange(length) == length // 2,
    }[kind]
    samples = (gain * np.arange(1, channels + 1)[:, None] * shape).astype(np.float32)
    tiers = feature.describe(samples, FULL)
    mono = feature is STEREO and gain == 0
    assert [len(tier) for tier in tiers] == ([] if mono else list(feature.tiers.values()))
    assert all(np.isfinite(tier).all() for tier in tiers)


@every_type
@pytest.mark.parametrize("first", [0, 1e-38, 1e-30, 1e-10, 1e8])
@pytest.mark.parametrize("others", [1e-38, 1, 1e8])
def test_channels_of_very_unequal_levels_give_finite_tiers(feature, channels, first, others):
    gains = np.array([first] + [others] * (channels - 1), np.float32)
    for shape in noise(channels, 6000), np.sin(0.3 * np.arange(6000, dtype=np.float32)):
        assert all(np.isfinite(t).all() for t in feature.describe(gains[:, None] * shape, FULL))


@every_type
@pytest.mark.parametrize("gain", [1e-6, -0.3, 3e4])
def test_gain_changes_nothing(feature, channels, gain):
    samples = noise(channels, 30000) * np.linspace(0, 1, 30000, dtype=np.float32)
    assert_same(feature.describe(gain * samples, FULL), feature.describe(samples, FULL), 1e-3)


@every_type
def test_no_tier_hears_what_lies_above_it(feature, channels):
    rate = feature.sample_rate
    samples = noise(channels, 2 * rate)
    plain = feature.describe(samples, FULL)
    for count, span in enumerate(feature.spans, 1):
        above = 3 * band_noise(channels, 2 * rate, rate, span.high + 200, rate / 2)
        assert_same(feature.describe(samples + above, FULL)[:count], plain[:count], 0.02)


@pytest.mark.parametrize(
    "rate, count",
    [(4000, 0), (8000, 1), (11025, 1), (16000, 2), (22050, 3), (24000, 3), (44100, 4)],
)
def test_a_file_of_a_lower_rate_gives_the_same_first_tiers(rate, count):
    samples = noise(1, 64000) * np.hanning(64000) ** 0.2
    copy = soxr.resample(soxr.resample(samples[0], 32000, rate), rate, 32000)[None]
    tiers = TEXTURE.describe(copy, rate / 2)
    assert len(tiers) == count
    for tier, original in zip(tiers, TEXTURE.describe(samples, FULL)):
        np.testing.assert_allclose(tier, original, atol=0.02)


@pytest.mark.parametrize("name", ["bands", "spectrum"])
@pytest.mark.parametrize("rate", [8000, 11_025, 22_050, 48_000, 96_000, 192_000])
def test_frames_at_a_files_own_rate_give_what_resampling_does(name, rate):
    feature, samples = load_feature(name), noise(1, 2 * rate) * np.hanning(2 * rate).astype("f4")
    [direct] = feature.describe_pieces([Piece(samples, rate, rate / 2)], "cpu")
    resampled = soxr.resample(samples[0], rate, feature.sample_rate)[None]
    assert_same(direct, feature.describe(resampled, rate / 2), 0.01)


@quick
@given(rows=st.integers(1, 200), width=st.integers(1, 70))
def test_a_moving_mean_is_scipys(rows, width):
    values = noise(rows, 3)
    expected = scipy.ndimage.uniform_filter1d(values, width, axis=0, mode="nearest")
    np.testing.assert_allclose(moving_mean(values, width), expected, atol=1e-5)


@pytest.mark.parametrize("max_gap", [2, 4, 8])
def test_thinned_changes_have_the_size_of_all_of_them(max_gap):
    envelopes = noise(999, 200)
    sizes = ([np.abs(one).mean() for one in changes(envelopes, 7, gap)] for gap in (max_gap, 0))
    np.testing.assert_allclose(*sizes, rtol=0.1)
    assert sum(map(len, changes(envelopes, 7, max_gap))) < (2.01 + np.log2(max_gap)) * 999


def test_rumble_changes_little():
    samples = noise(1, 64000)
    rumble = 10 * band_noise(1, 64000, 32000, 5, 40) * np.hanning(64000)
    assert_same(TEXTURE.describe(samples + rumble, FULL), TEXTURE.describe(samples, FULL), 0.1)


def test_colouring_does_not_change_how_the_bands_move():
    mel = np.exp(noise(300, 48))
    plain, coloured = (TEXTURE.motion(mel * gains, 3) for gains in (1, np.exp(2 * noise(1, 48))))
    assert_same(coloured.values(), plain.values(), 1e-3)


def texture_of(envelope):
    return TEXTURE.measure(noise(1, len(envelope)) * envelope, FULL)[0]


SECONDS = np.arange(4 * 32000) / 32000


@pytest.mark.parametrize("octave", [0, 2, 4])
def test_modulation_shows_at_its_own_rate(octave):
    rates = texture_of(1 + 0.9 * np.sin(2 * np.pi * 100 / 3 / 2**octave * SECONDS))["rates"]
    plain = texture_of(np.ones_like(SECONDS))["rates"]
    assert (rates - plain).mean(axis=1).argmax() == octave


def test_roughness_shows_at_its_own_rate():
    roughness = texture_of(1 + 0.9 * np.sin(2 * np.pi * 91 * SECONDS))["roughness"]
    assert TEXTURE.roughness_rates.split(",")[roughness.mean(axis=1).argmax()] == "91"


def test_ticks_are_impulsive_and_periodic():
    ticks, hiss = texture_of(0.01 + (SECONDS % 0.5 < 0.002)), texture_of(np.ones_like(SECONDS))
    assert (ticks["clicks"][0, 0] > hiss["clicks"][0, 0] + 0.5).all()
    peaks = ticks["rhythm"][0, 0].mean(axis=1)  # between lags of 4, 8, 16, 32, 64, ... frames
    assert peaks[3] > 0.7 > 0.2 > peaks[:3].max()


def test_a_hum_is_a_line_in_its_own_octave():
    hiss = noise(1, len(SECONDS))
    hum, plain = (
        TEXTURE.measure(hiss + gain * np.sin(2 * np.pi * 750 * SECONDS), FULL)[0]["lines"]
        for gain in (1, 0)
    )
    assert ((hum - plain)[:, 0] > 2).tolist() == [False, False, True, False, False]


def stereo_of(left, right):
    return STEREO.measure(np.array([left, right]), FULL)[0]


SOURCE, OTHER = noise(2, 4 * RATE)


def test_panning_gives_its_level_difference_and_full_coherence():
    measures = stereo_of(SOURCE, SOURCE / 2)
    np.testing.assert_allclose(measures["level difference"], np.tanh(np.log(2)), atol=1e-4)
    np.testing.assert_allclose(measures["coherence"], 1, atol=1e-4)
    np.testing.assert_allclose(measures["quadrature"], 0, atol=1e-4)


def test_a_delay_gives_its_phase_and_stays_coherent():
    measures = stereo_of(SOURCE, np.roll(SOURCE, 4))
    filters = STEREO.spans[0].filters(RATE, STEREO.frame_length)
    phase = 2 * np.pi * 4 * np.fft.rfftfreq(STEREO.frame_length)
    for name, expected in ("in phase", np.cos(phase)), ("quadrature", np.abs(np.sin(phase))):
        np.testing.assert_allclose(measures[name], expected @ filters / filters.sum(0), atol=0.02)
    assert measures["coherence"].min() > 0.99


@pytest.mark.parametrize("shared", [0, 0.5, 0.9])
def test_coherence_is_the_correlation_of_the_channels(shared):
    measures = stereo_of(SOURCE, shared * SOURCE + np.sqrt(1 - shared**2) * OTHER)
    np.testing.assert_allclose(measures["coherence"], shared, atol=0.09)


def test_a_passing_source_spreads_the_level_difference():
    pan = np.linspace(0, np.pi / 2, len(SOURCE))
    measures = stereo_of(SOURCE * np.cos(pan), SOURCE * np.sin(pan))
    np.testing.assert_allclose(measures["level spread"], np.sqrt(0.5), atol=0.02)
    assert measures["level difference"].max() < 0.05


@quick
@given(seed=st.integers(0, 999), length=st.integers(1, 9000))
def test_swapping_left_and_right_changes_not_one_bit(seed, length):
    samples = noise(2, 2, seed) @ noise(2, length, seed + 1)
    assert np.array_equal(*(np.hstack(STEREO.describe(s, FULL)) for s in (samples, samples[::-1])))


def test_equal_channels_are_mono_and_a_dead_channel_is_incoherent():
    assert STEREO.describe(np.array([SOURCE, SOURCE]), FULL) == []
    measures = stereo_of(SOURCE, 0 * SOURCE)
    np.testing.assert_allclose(measures["level difference"], 1, atol=1e-4)
    assert not measures["coherence"].any()


@pytest.mark.parametrize("elevation", [-60, 0, 25])
def test_a_plane_wave_is_not_diffuse_and_gives_its_height_at_every_order(elevation):
    gains = harmonics(70, elevation)
    for order, measures in zip([1, 1, 2, 3, 4], AMBISONIC.measure(field([70], [elevation]), FULL)):
        height = gains[order**2 + order]
        np.testing.assert_allclose(measures["diffuseness"], 0, atol=1e-4)
        np.testing.assert_allclose(measures["height"], height, atol=1e-4)
        np.testing.assert_allclose(measures["concentration"], np.sqrt(1 - height**2), atol=1e-4)
        np.testing.assert_allclose(measures["persistence"], 1, atol=1e-4)
        np.testing.assert_allclose(measures["agreement of bands"], 1, atol=1e-4)


def test_an_isotropic_field_is_diffuse_at_every_order():
    spiral = np.arange(200)
    samples = field(137.5 * spiral, np.degrees(np.arcsin((spiral + 0.5) / 100 - 1)), seconds=4)
    for order, measures in zip([1, 1, 2, 3, 4], AMBISONIC.measure(samples, FULL)):
        assert measures["steady diffuseness"].min() > 0.93
        assert abs(measures["persistence"].mean()) < 0.1
        shares = np.array([1] + [2] * order) / (2 * order + 1) / 2
        np.testing.assert_allclose(measures["energy shares"].mean(axis=1), shares, atol=0.02)


def test_opposite_sources_cancel_at_first_order_but_not_at_second():
    first, _, second, *_ = AMBISONIC.measure(field([20, 200], [0, 0], seconds=4), FULL)
    assert first["steady diffuseness"].min() > 0.9
    np.testing.assert_allclose(first["alignment"], 1, atol=1e-3)
    assert second["diffuseness"].max() < 1e-3


def test_a_circling_source_turns_by_its_speed():
    block_seconds = AMBISONIC.block_frames * AMBISONIC.hop_length / RATE
    samples = harmonics(90 * np.arange(4 * RATE) / RATE, 0, 1) * SOURCE
    measures = AMBISONIC.measure(samples, FULL)[0]
    turns = np.radians(90 * block_seconds * np.array([1, 4, 16]))
    np.testing.assert_allclose(measures["persistence"].mean(axis=1), np.cos(turns), atol=0.03)
    assert measures["concentration"].max() < 0.05
    assert measures["diffuseness"].max() < 0.01


@quick
@given(turn=st.floats(0, 360), mirror=st.sampled_from([1, -1]), seed=st.integers(0, 999))
def test_turning_or_mirroring_a_field_changes_nothing(turn, mirror, seed):
    azimuths, elevations = noise(2, 5, seed).astype(float) * [[180], [25]]
    original, moved = (
        AMBISONIC.describe(field(a, elevations, seconds=1), FULL)
        for a in (azimuths, mirror * azimuths + turn)
    )
    assert_same(moved, original, 1e-4)


@pytest.mark.parametrize(
    "channels, bandwidth, count", [(4, FULL, 2), (9, FULL, 3), (16, 8000, 4), (25, 4000, 1)]
)
def test_fewer_channels_or_less_bandwidth_give_the_same_first_tiers(channels, bandwidth, count):
    samples = field([0, 100], [10, -30], seconds=1)
    assert_same(
        AMBISONIC.describe(samples[:channels], bandwidth),
        AMBISONIC.describe(samples, FULL)[:count],
        1e-6,
    )


@pytest.mark.parametrize(
    "kind, option, value",
    [
        ("texture", "file_rates", "8000,16000,22050,48000"),
        ("texture", "file_rates", "8000"),
        ("texture", "num_bands", "47,16,8,8"),
        ("texture", "percentiles", "half"),
        ("texture", "floor", 0),
        ("texture", "piece_seconds", 601),
        ("texture", "sample_rate", 3_200_000),
        ("texture", "frame_length", 10**9),
        ("texture", "line_frame_length", 10**9),
        ("texture", "line_bins", 10**9),
        ("texture", "hop_length", 3),
        ("stereo", "num_bands", "999999999,3"),
        ("encoder", "piece_seconds", 601),
        ("encoder", "sample_rate", 1_600_000),
        ("stereo", "num_bands", "400,3"),
        ("stereo", "block_frames", 1),
        ("ambisonic", "lags", "0"),
        ("ambisonic", "hop_length", 0),
    ],
)
def test_bad_options_are_refused_by_name(kind, option, value):
    with pytest.raises(InputError, match=option.replace("_", "-")):
        load_feature(kind, **{option: value})
