"""Small invented files in the Atlas's formats."""

import io
import zipfile

from atlas.ingest.batches import BatchWriter
from atlas.ingest.files import load_atlas_file
from atlas.models import Batch

IMAGE_HOST = "http://images.proteinatlas.org"
NORMAL_HEADER = "Gene,Gene name,Tissue,Cell type,Level,Reliability"
CANCER_HEADER = "Gene,Gene name,Cancer,High,Medium,Low,Not detected"
SUBCELLULAR_HEADER = "Gene,Gene name,Reliability,Main location,Additional location,Approved,Uncertain"


def gene_id(number):
    return f"ENSG{number:011}"


def gene_xml(number, name, *antibodies, release=20, synonyms=(), host=IMAGE_HOST):
    names = "".join(f"<synonym>{synonym}</synonym>" for synonym in synonyms)
    entry = (
        f'<name>{name}</name>{names}<identifier id="{gene_id(number)}"/><rnaExpression/>{"".join(antibodies)}'
    )
    document = f'<proteinAtlas><entry version="{release}">{entry}</entry></proteinAtlas>'
    return document.replace(IMAGE_HOST, host).encode()


def antibody_xml(
    number=7, *, normal=(1, 2), cancer=(3, 4), liver=(), fields=(), level="High", location="Cytosol"
):
    """Patients are numbers. Patient 3 has the core `3_A_1_1.jpg`, and field 9 is `9_B1_1`."""

    def image(name):
        url = f"<imageUrl>{IMAGE_HOST}/{number}/{name}.jpg</imageUrl>"
        return f'<assayImage><image imageType="sampleImage">{url}</image></assayImage>'

    def tissue(name, labels, patients, own_labels=""):
        donors = "".join(
            f"<patient><patientId>{patient}</patientId>{own_labels}<sample>{image(f'{patient}_A_1_1')}</sample></patient>"
            for patient in patients
        )
        return f"<data><tissue>{name}</tissue>{labels}{donors}</data>" if patients else ""

    cell = '<tissueCell><cellType>Glandular cells</cellType><level type="staining">low</level></tissueCell>'
    grade = f'<level type="staining">{level}</level><quantity>&gt;75%</quantity><location>nuclear</location>'
    pictures = "".join(image(f"{field}_B1_1_blue_red_green") for field in fields)
    line = (
        f"<data><cellLine>U-2 OS</cellLine><location>{location}</location>{pictures}</data>" if fields else ""
    )
    return f"""<antibody id="HPA{number:06}">
        <tissueExpression assayType="tissue">{tissue("Colon", cell, normal)}{tissue("Liver", cell, liver)}
        </tissueExpression>
        <tissueExpression assayType="pathology">{tissue("Colorectal cancer", "", cancer, grade)}
        </tissueExpression>
        <cellExpression><subAssay type="human">{line}</subAssay></cellExpression></antibody>"""


def table(header, *rows):
    """Rows are written with commas, and start with the gene's number."""
    lines = [f"{gene_id(int(row.split(',')[0]))},{row.partition(',')[2]}" for row in rows]
    return "".join(f"{line}\n" for line in [header, *lines]).replace(",", "\t").encode()


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def load(content, *, name="file", release="", finish=True):
    writer = BatchWriter.start(Batch.Kind.ATLAS_XML, name)
    load_atlas_file(writer, io.BytesIO(content), name=name, release=release)
    if finish:
        writer.finish()
    return writer
