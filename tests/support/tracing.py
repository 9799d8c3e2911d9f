"""What a program does to the file system, as `strace` sees it."""

import re

from support.native import needed, run

_MAKES = re.compile(r"O_CREAT|O_TMPFILE|^\d+ +(mkdir|mknod|creat|rename|link|symlink)")


def traced(program, *arguments, **variables):
    """Its output, the files and folders that it opens, and those that it tries to make.

    The kernel's own files are left out: they are in memory, and MPI reads a hundred of them.
    """
    log = program.with_suffix(".trace")
    tracer = program.with_name("strace")
    if not tracer.exists():
        tracer.symlink_to(needed("strace"))
    options = "-f", "--seccomp-bpf", "-e", "trace=%file", "-o", log
    done = run(None, tracer, *options, program, *arguments, **variables)
    assert done.returncode == 0, done.stderr
    opened, made = set(), set()
    for line in log.read_text().splitlines():
        path = re.search(r'"(?!/proc/|/sys/|/dev/)([^"]+)"', line)
        if path and _MAKES.search(line):
            made.add(path[1])
        elif path and re.match(r"\d+ +open", line) and "= -1" not in line:
            opened.add(path[1])
    return done.stdout, opened, made
