"""The names of this package. It is read, not run: see fastknn/lazy.py."""

from . import reference as reference
from .data.table import Table as Table
from .evaluation.comparison import evaluate as evaluate
from .imputation.imputer import Imputer as Imputer
from .imputation.imputer import UnfilledWarning as UnfilledWarning
from .imputation.imputer import impute as impute
from .io.api import read_ratings as read_ratings
from .ratings.ratings import Ratings as Ratings
from .scoring.people import UnknownItemWarning as UnknownItemWarning
from .scoring.predictor import Predictor as Predictor
from .scoring.recommender import Recommender as Recommender
from .scoring.similar import similar_items as similar_items
from .scoring.similar import similar_users as similar_users
from .scoring.storage.archive import ModelFileError as ModelFileError
from .scoring.storage.loading import load as load
from .search import Index as Index
from .search import Neighbors as Neighbors
from .search import ThinOverlapWarning as ThinOverlapWarning
from .search import kneighbors as kneighbors
from .search import pairwise_distances as pairwise_distances
from .search import pairwise_overlap as pairwise_overlap
from .search import pairwise_similarities as pairwise_similarities
from .search import radius_neighbors as radius_neighbors
from .warming import warm_up as warm_up
