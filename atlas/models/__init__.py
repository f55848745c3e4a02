from atlas.models.analysis import Analysis, Cell, FeatureNames, StoredFeatures
from atlas.models.batches import Batch, BatchItem
from atlas.models.blobs import Blob
from atlas.models.classifiers import Classifier, FoldModel, Prediction, ProteinMap, Task
from atlas.models.images import AnyImage, Cohort, Field, FieldFile, Patient, Tissue, TissueImage
from atlas.models.labels import Annotation, AtlasEntry, GeneSummary
from atlas.models.ledger import Job, Priority, State
from atlas.models.people import ApiToken, LoginAttempt, Role, User
from atlas.models.proteins import Antibody, Protein, Synonym, Target
from atlas.models.reviews import Review
from atlas.models.sync import AtlasFile, AtlasPace
from atlas.models.uploads import Upload, UploadFile

__all__ = [
    "Analysis",
    "Annotation",
    "Antibody",
    "AnyImage",
    "ApiToken",
    "AtlasEntry",
    "AtlasFile",
    "AtlasPace",
    "Batch",
    "BatchItem",
    "Blob",
    "Cell",
    "Classifier",
    "Cohort",
    "FeatureNames",
    "Field",
    "FieldFile",
    "FoldModel",
    "GeneSummary",
    "Job",
    "LoginAttempt",
    "Patient",
    "Prediction",
    "Priority",
    "Protein",
    "ProteinMap",
    "Review",
    "Role",
    "State",
    "StoredFeatures",
    "Synonym",
    "Target",
    "Task",
    "Tissue",
    "TissueImage",
    "Upload",
    "UploadFile",
    "User",
]
