import json
import pickle
import re
from pathlib import Path

from imaging.quality import EXCLUDED_CORE_FLAGS, QualityFlag, first_flag

DOCS = Path(__file__).parents[2] / "docs"


def test_a_flag_is_written_as_its_plain_spelling():
    flags = [QualityFlag.BLUR, QualityFlag("weak_protein")]
    assert json.dumps(flags) == '["blur", "weak_protein"]'
    assert f"{flags[0]}" == "blur"
    assert pickle.loads(pickle.dumps(flags))[0].explanation == "blurred"


def test_the_first_flag_of_a_group_gives_the_reason():
    assert first_flag("fold; Little_Tissue ;blur", EXCLUDED_CORE_FLAGS) is QualityFlag.BLUR
    assert first_flag("fold; Little_Tissue ", EXCLUDED_CORE_FLAGS) is QualityFlag.LITTLE_TISSUE
    assert first_flag("white_assumed;unblurred", EXCLUDED_CORE_FLAGS) is None
    assert first_flag("", EXCLUDED_CORE_FLAGS) is None


def test_the_manual_lists_exactly_the_flags():
    listed = set()
    for page in ("fields.md", "tissue.md"):
        table = (DOCS / page).read_text().split("| Flag | Raised when |")[1].split("\n\n")[0]
        listed.update(
            name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])
        )
    assert listed == set(QualityFlag)
