"""The places in METIS's array of options, which moved between its versions."""

_SHARED = "PTYPE OBJTYPE CTYPE IPTYPE RTYPE DBGLVL {} MINCONN CONTIG COMPRESS CCORDER PFACTOR NSEPS"
#: By the minor version of METIS 5.
OPTIONS = {
    1: [*_SHARED.format("NITER NCUTS SEED NO2HOP").split(), "UFACTOR", "NUMBERING"],
    2: [*_SHARED.format("NIPARTS NITER NCUTS SEED ONDISK").split(), "UFACTOR", "NUMBERING"],
}
