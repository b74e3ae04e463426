"""The memory that a call takes."""

import tracemalloc


def peak_bytes(call):
    call()  # imports and compilation
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
