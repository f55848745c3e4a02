"""The dry run: every row's outcome, with nothing stored."""

from collections.abc import Iterable
from functools import partial
from io import BytesIO

from atlas.ingest.batches import BatchWriter
from atlas.ingest.sheets import load_sheet
from atlas.models import Batch
from atlas.sheets.sheet import Sheet
from atlas.sheets.sources import FileSource
from atlas.uploads.parcel import Parcel
from atlas.uploads.paths import inner_path
from atlas.uploads.receiving import open_within_limit
from atlas.uploads.source import PromisedSource, UploadSource


def check_parcel(parcel: Parcel, *, names: Iterable[str] = ()) -> BatchWriter:
    """Checks the sheet alone, or against the `names` of files to come, or with the files that came."""
    sheet, sheet_path = parcel.sheet, parcel.sheet_file.path
    promised = dict.fromkeys(map(inner_path, names), BytesIO)
    sent = {file.path: partial(open_within_limit, file) for file in parcel.files}
    source: FileSource
    if promised or sent:
        source = UploadSource({**promised, **sent}, sheet, sheet_path)
    else:
        sheet, source = _named_by_position(sheet), PromisedSource(sheet_path)
    writer = BatchWriter.start(Batch.Kind.UPLOAD, sheet.name, dry_run=True)
    load_sheet(writer, sheet, source, has_pixels=bool(sent) and promised.keys() <= sent.keys())
    writer.finish()
    return writer


def _named_by_position(sheet: Sheet) -> Sheet:
    """An array map's files are known only once they come."""
    if sheet.subject != "position":
        return sheet
    names = (sheet.table.get("slide", "") + " " + sheet.table["position"]).str.strip()
    return Sheet(sheet.name, sheet.table.assign(image=names))
