"""How the names of the files that are read end. The doctor imports this too."""

HDF5 = (".h5", ".hdf5")
#: A file of one of these that lacks the header is damaged.
WITH_HEADER = (".pt", ".pth", ".pkl", ".pickle", ".npy", ".npz", ".safetensors", ".ply", *HDF5)
#: Bare values, such as the points of a scan.
RAW = (".bin", ".label")
TABLES = (".csv", ".csv.gz")
GZIPPED = (".pkl.gz", ".pickle.gz", ".pt.gz", ".pth.gz", ".npy.gz")
ALL = (*WITH_HEADER, *RAW, *TABLES, *GZIPPED)


def without_gz(name: str) -> str:
    return name[: -len(".gz")] if name.lower().endswith(GZIPPED) else name
