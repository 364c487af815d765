"""Files as recorders, phones and taggers write them."""

import struct

import av
import numpy as np

from support import write_audio


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + b"\0" * (len(content) % 2)


def with_chunks(path, before=b"", after=b""):
    content = path.read_bytes()
    body = content[8:].replace(b"data", before + b"data", 1) + after
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    return path


def bext(time, reference=0):
    """`time` is such as 2026-05-0106:00:00."""
    return chunk(
        b"bext", (bytes(320) + time.encode() + struct.pack("<Q", reference)).ljust(602, b"\0")
    )


def guano(**fields):
    lines = ["GUANO|Version: 1.0", *(f"{name}: {value}" for name, value in fields.items())]
    return chunk(b"guan", "\n".join(lines).encode())


def wamd(serial, time):
    fields = {2: serial.encode(), 5: time.encode()}
    return chunk(b"wamd", b"".join(struct.pack("<HI", n, len(v)) + v for n, v in fields.items()))


def audiomoth(time, zone="UTC", serial="24F3190361DA539A", gain="medium"):
    """`time` is such as 06:00:00 01/05/2026."""
    text = f"Recorded at {time} ({zone}) by AudioMoth {serial} at {gain} gain while battery was 4V."
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", text.encode() + b"\0"))


def record(path, samples, header=b"", rate=48_000, subtype="PCM_24"):
    return with_chunks(write_audio(path, samples, rate, subtype, format="WAV"), header)


def id3(size):
    return b"ID3\4\0\0" + bytes(size >> 7 * n & 127 for n in (3, 2, 1, 0)) + bytes(size)


def with_flac_length(content, length):
    field = int.from_bytes(content[18:26], "big") >> 36 << 36 | length
    return content[:18] + field.to_bytes(8, "big") + content[26:]


def write_media(path, samples, codec, rate=48_000, **options):
    """M4A, MP4 or WebM, by the suffix."""
    layout = {1: "mono", 2: "stereo"}[samples.shape[1]]
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate, layout=layout, bit_rate=192_000)
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32).reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path
