"""Which distribution provides a module, for what libraries and projects import without declaring it."""

_UNDER_ANOTHER_NAME = {
    "attr": "attrs",
    "Bio": "biopython",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "git": "gitpython",
    "hydra": "hydra-core",
    "nuscenes": "nuscenes-devkit",
    "PIL": "pillow",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
_UNDER_THEIR_OWN = """
accelerate addict aiohttp albumentations ase cffi click cloudpickle colorama Cython datasets diffusers dill e3nn
easydict einops filelock fire fsspec ftfy fvcore h5py huggingface_hub imageio iopath jaxtyping jinja2 joblib kornia
librosa lightning lmdb loguru lpips matplotlib mmengine networkx ninja numba numpy ogb omegaconf onnx open3d packaging
pandas plotly plyfile portalocker psutil pyarrow pybind11 pycocotools pydantic pyparsing pyquaternion pytorch_lightning
rdkit regex requests rich safetensors scipy seaborn sentencepiece setuptools shapely SharedArray six soundfile sympy
tabulate tensorboard tensorboardX termcolor timm tokenizers toml torchaudio torchdata torchmetrics tqdm transformers
trimesh typing_extensions tyro wandb xxhash yacs yapf
"""
#: By import name.
DISTRIBUTIONS = {**{name: name for name in _UNDER_THEIR_OWN.split()}, **_UNDER_ANOTHER_NAME}
