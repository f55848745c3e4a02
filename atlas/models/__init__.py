"""The models, under one name to import them from."""
# ruff: noqa: F401

from atlas.models.accounts import ApiToken, LoginAttempt, Role, User
from atlas.models.analysis import Analysis, Cell, CompartmentScores, FeatureNames, StoredFeatures
from atlas.models.batches import Batch, BatchItem
from atlas.models.catalog import Antibody, Cohort, Patient, Protein, Synonym, Target, Tissue
from atlas.models.classifiers import Classifier, FoldModel, Prediction, ProteinMap, Task
from atlas.models.files import AtlasFile, AtlasPace, Blob, Upload, UploadFile
from atlas.models.images import AnyImage, Field, FieldFile, TissueImage
from atlas.models.labels import Annotation, AtlasEntry, GeneSummary, Review
from atlas.models.ledger import Job, Priority, State
from atlas.models.scoring import ScorerVersion
