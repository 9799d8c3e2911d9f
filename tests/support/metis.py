"""Real copies of `metis.h`, as a C compiler reads them."""

import re
import subprocess
from functools import cache
from tempfile import TemporaryDirectory

from support.native import installed, needed

NAMES = ["PTYPE", "OBJTYPE", "NCUTS", "SEED", "CONTIG", "NSEPS", "UFACTOR", "NUMBERING"]


def system_header():
    return installed("/usr/include/metis.h", "Debian's libmetis-dev")


def wide_header(folder):
    """The system's header with 64-bit types, and with two more options, as later versions have."""
    text = re.sub(r"(#define \w+TYPEWIDTH) 32", r"\1 64", system_header().read_text())
    for name, before in [("NIPARTS", "NITER"), ("ONDISK", "MINCONN")]:
        text = text.replace(
            f"METIS_OPTION_{before},", f"METIS_OPTION_{name}, METIS_OPTION_{before},"
        )
    (folder / "metis.h").write_text(text)
    return folder / "metis.h"


@cache
def option_places(header):
    prints = "".join(f'printf("%d ", METIS_OPTION_{name});' for name in NAMES)
    source = f'#include <stdio.h>\n#include "{header}"\nint main(void) {{ {prints} }}'
    with TemporaryDirectory() as folder:
        command = [needed("cc"), "-x", "c", "-", "-o", f"{folder}/places"]
        subprocess.run(command, input=source, text=True, check=True)
        places = subprocess.run(command[-1:], capture_output=True, check=True).stdout.split()
    return dict(zip(NAMES, map(int, places), strict=True))
