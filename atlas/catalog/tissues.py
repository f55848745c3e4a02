"""The Atlas's tissues and cancer types, and which normal tissue each cancer is compared with."""

import difflib
import re

from atlas.files.tables.values import fold

# Cell types by normal tissue.
type Normals = dict[str, list[str]]

# For some genes the Atlas splits a cell type into finer ones, which are listed after it. No gene has both.
_LARGE_BOWEL = ["glandular cells", "enterocytes", "goblet cells", "endocrine cells"]
_GLANDS = ["glandular cells"]
_SQUAMOUS = ["squamous epithelial cells"]

DEFAULT_NORMALS: dict[str, Normals] = {
    "breast cancer": {"breast": _GLANDS},
    "carcinoid": {"colon": ["endocrine cells"], "pancreas": ["pancreatic endocrine cells"]},
    "cervical cancer": {"cervix": _SQUAMOUS + _GLANDS},
    "colorectal cancer": {"colon": _LARGE_BOWEL, "rectum": _LARGE_BOWEL},
    "endometrial cancer": {"endometrium": [*_GLANDS, "nonciliated glandular epithelial cells"]},
    "glioma": {"cerebral cortex": ["glial cells"]},
    "head and neck cancer": {"oral mucosa": _SQUAMOUS, "salivary gland": _GLANDS},
    "liver cancer": {"liver": ["hepatocytes", "cholangiocytes"]},
    "lung cancer": {
        "lung": ["alveolar cells", "alveolar cells type i", "alveolar cells type ii"],
        "bronchus": ["respiratory epithelial cells", "basal cells", "ciliated cells (cell body)"],
    },
    "lymphoma": {"lymph node": ["germinal center cells", "non-germinal center cells"]},
    "melanoma": {"skin": ["melanocytes"]},
    "ovarian cancer": {"fallopian tube": [*_GLANDS, "non-ciliated cells", "ciliated cells (cell body)"]},
    "pancreatic cancer": {"pancreas": ["exocrine glandular cells"]},
    "prostate cancer": {"prostate": _GLANDS},
    "renal cancer": {
        "kidney": ["cells in tubules", "proximal tubules (cell body)", "distal tubules", "collecting ducts"]
    },
    "skin cancer": {
        "skin": ["keratinocytes", "epidermal cells", "cells in basal layer", "cells in spinous layer"]
    },
    "stomach cancer": {"stomach": _GLANDS},
    "testis cancer": {
        "testis": [
            "cells in seminiferous ducts",
            "spermatogonia cells",
            "preleptotene spermatocytes",
            "pachytene spermatocytes",
            "round or early spermatids",
            "elongated or late spermatids",
        ]
    },
    "thyroid cancer": {"thyroid gland": _GLANDS},
    "urothelial cancer": {"urinary bladder": ["urothelial cells"]},
}
CANCERS = tuple(DEFAULT_NORMALS)

NORMAL_TISSUES = (
    "adipose tissue", "adrenal gland", "appendix", "bone marrow", "breast", "bronchus", "cartilage",
    "caudate", "cerebellum", "cerebral cortex", "cervix", "choroid plexus", "colon", "dorsal raphe",
    "duodenum", "endometrium", "epididymis", "esophagus", "eye", "fallopian tube", "gallbladder", "hair",
    "heart muscle", "hippocampus", "hypothalamus", "kidney", "lactating breast", "liver", "lung",
    "lymph node", "nasopharynx", "oral mucosa", "ovary", "pancreas", "parathyroid gland", "pituitary gland",
    "placenta", "prostate", "rectum", "retina", "salivary gland", "seminal vesicle", "skeletal muscle",
    "skin", "small intestine", "smooth muscle", "soft tissue", "sole of foot", "spleen", "stomach",
    "substantia nigra", "testis", "thymus", "thyroid gland", "tonsil", "urinary bladder", "vagina",
)  # fmt: skip

# The words for a site, with its normal tissue and its commonest cancer.
_SITES = [
    (
        "colon|colonic|colorectal|colorectum|large intestine|large bowel|crc|coad",
        "colon",
        "colorectal cancer",
    ),
    ("rectum|rectal", "rectum", "colorectal cancer"),
    ("breast|mammary", "breast", "breast cancer"),
    ("cervix|cervical|cervix, uterine|uterine cervix", "cervix", "cervical cancer"),
    ("endometrium|endometrial", "endometrium", "endometrial cancer"),
    ("head and neck|head & neck|oral mucosa", "oral mucosa", "head and neck cancer"),
    ("liver|hepatic|hepatocellular", "liver", "liver cancer"),
    ("lung|pulmonary", "lung", "lung cancer"),
    ("ovary|ovarian", "ovary", "ovarian cancer"),
    ("pancreas|pancreatic", "pancreas", "pancreatic cancer"),
    ("prostate|prostatic", "prostate", "prostate cancer"),
    ("kidney|renal|renal cell", "kidney", "renal cancer"),
    ("skin", "skin", "skin cancer"),
    ("stomach|gastric", "stomach", "stomach cancer"),
    ("testis|testicular", "testis", "testis cancer"),
    ("thyroid|thyroid gland", "thyroid gland", "thyroid cancer"),
    ("bladder|urinary bladder|urothelial|urothelium", "urinary bladder", "urothelial cancer"),
    ("esophagus|oesophagus|esophageal|oesophageal", "esophagus", ""),
]
_BY_SITE_WORD = {word: (normal, cancer) for words, normal, cancer in _SITES for word in words.split("|")}
_QUALIFIERS = re.compile(r"\b(normal|healthy|adjacent|mucosa|tissue|cancer|(adeno)?carcinoma|tumou?r)\b")


def without_number(name: str) -> str:
    """The Atlas numbers the tissues that it samples twice: "stomach 2" is stomach."""
    return re.sub(r" [12]$", "", name)


def is_known_tissue(name: str, *, is_cancer: bool) -> bool:
    return name in CANCERS if is_cancer else without_number(name) in NORMAL_TISSUES


def tissue_term(text: str, *, is_cancer: bool) -> str:
    """The Atlas's name for a tissue, or the given name in lower case if it has none.

    With `is_cancer`, "colon" gives colorectal cancer. Without it, "colorectal cancer" gives colon.
    """
    name = fold(text.replace("_", " "))
    if is_known_tissue(name, is_cancer=is_cancer):
        return name
    site = name if name in _BY_SITE_WORD else fold(_QUALIFIERS.sub("", name)).strip(" ,()")
    if site in _BY_SITE_WORD:
        return _BY_SITE_WORD[site][is_cancer] or name
    return site if is_known_tissue(site, is_cancer=is_cancer) else name


def default_normals(cancer: str) -> Normals:
    """For a lab's own cancer type, the normal tissue of the same name, with every cell type."""
    return DEFAULT_NORMALS.get(cancer) or {tissue_term(cancer, is_cancer=False): []}


def own_site(cancer: str) -> set[str]:
    """What a lab calls the normal tissue beside its tumours: "ovary", say, or "melanoma" in both arms."""
    return {cancer, tissue_term(cancer, is_cancer=False)}


def did_you_mean(name: str, known: tuple[str, ...]) -> str:
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
    return f" (did you mean {close[0]}?)" if close else ""
