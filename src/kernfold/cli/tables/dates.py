"""The dates and durations of SPSS, Stata and SAS, which are numbers with a format for showing them.

pyreadstat converts only some of the formats, and takes every duration for a time of day.
"""

import re

import numpy as np

from ..._arrays import Array

_FORMATS: dict[str, list[tuple[str, str | None, float]]] = {
    "SPSS": [
        (r"[AEJS]?DATE|QYR|MOYR|WKYR", "D", 1 / 86400),
        (r"DATETIME|YMDHMS", "us", 1e6),
        (r"[DM]?TIME", "duration", 1),
        (r"WKDAY|MONTH", None, 1),
    ],
    "Stata": [
        (r"%-?t[cC]H[Hh:.MmSsaA]*", "duration", 1e-3),
        (r"%-?t[cC].*", "us", 1e3),
        (r"%-?t?d.*", "D", 1),
        (r"%-?tm.*", "M", 1),
        (r"%-?tq.*", "M", 3),
        (r"%-?th.*", "M", 6),
        (r"%-?t[wyb].*", None, 1),
    ],
    "SAS": [
        (
            r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM\w*|EURDFDT"
            r"|([BE]|IS)8601[DL][NTXZ](?<!LZ)",
            "us",
            1e6,
        ),
        (
            r"DATE|DAY|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|YEAR|QTRR?|MONTH"
            r"|(MON|DOW)NAME|(WEEK|WORD)DAT[EX]|WEEK(DAY|[UVW])|JUL(DAY|IAN)|NENGO|MINGUO"
            r"|NLDATE\w*|EURDF\w+|([BE]|IS)8601DA",
            "D",
            1,
        ),
        (r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM\w+|([BE]|IS)8601(T[MXZ]|LZ)", "duration", 1),
    ],
}
"""Each program's formats, NumPy's unit for them, and so many of those units for a stored 1.

Where the unit is None, the number itself says most, as a year or a day of the week does.
"""

_ORIGINS = {"SPSS": "1582-10-14", "Stata": "1960-01-01", "SAS": "1960-01-01"}

_LARGEST = 2.0**62
"""NumPy counts its units in 64 bits."""


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds), 6), 60)
    hours, minutes = divmod(int(minutes), 60)
    text = f"{hours:02}:{minutes:02}:{rest:09.6f}".rstrip("0").removesuffix(".")
    return f"-{text}" if seconds < 0 else text


def as_dates(numbers: Array, form: str | None, program: str) -> Array | None:
    """Return a column as it should show, or None if its format is not that of a date or a time."""
    for pattern, unit, scale in _FORMATS[program]:
        if not re.fullmatch(rf"(?:{pattern})\d*\.?\d*", form or ""):
            continue
        if unit is None:
            return numbers
        present = abs(numbers) < _LARGEST / max(scale, 1)
        counts = numbers[present] * float(scale)
        texts = np.full(len(numbers), "", object)
        if unit == "duration":
            texts[present] = list(map(_duration, counts.tolist()))
        else:
            # Rounding first keeps a whole day from falling just short of itself.
            steps = np.floor(counts.round(6)).astype(np.int64).astype(f"m8[{unit}]")
            moments = np.datetime64(_ORIGINS[program]).astype(f"M8[{unit}]") + steps
            written = (text.replace("T", " ") for text in moments.astype(str).tolist())
            texts[present] = [text.removesuffix(".000000") for text in written]
        return texts
    return None
