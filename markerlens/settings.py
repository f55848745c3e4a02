"""Settings come from the environment: see docs/operations.md."""

import os
from pathlib import Path
from typing import Any

import dj_database_url
from django.utils.csp import CSP
from django.utils.functional import SimpleLazyObject

from atlas.files.uploads.limits import MAX_REQUEST_FILES
from atlas.storage.home import home_folder, secret_key
from markerlens import __version__

HOME = home_folder()
_PACKAGE = Path(__file__).parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

# Applications

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "atlas",
    "screening",
    "workers",
]
MIDDLEWARE = [
    "workers.health.answer_probes",
    "atlas.pages.middleware.log_requests",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "atlas.pages.middleware.finish_responses",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

# Security

# Lazy, so that commands which store nothing create no home.
SECRET_KEY = os.environ.get("MARKERLENS_SECRET_KEY") or SimpleLazyObject(secret_key)
DEBUG = False
ALLOWED_HOSTS = [
    "127.0.0.1",
    "localhost",
    "[::1]",
    *os.environ.get("MARKERLENS_HOSTS", "").replace(",", " ").split(),
]
# A server with a host name is assumed to be behind an HTTPS proxy.
if os.environ.get("MARKERLENS_HTTPS", "1" if os.environ.get("MARKERLENS_HOSTS") else "0") != "0":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
SECURE_CSP: dict[str, Any] = {
    "default-src": [CSP.NONE],
    "script-src": [CSP.SELF],
    # OpenSeadragon adds one fixed style rule, and decodes images in a worker that it creates from a blob.
    "style-src": [CSP.SELF, "'sha256-9xTiqzfwFaL2SGb1rmr8gysEwVVjIvqWAgmZgqFqpEE='"],
    "img-src": [CSP.SELF, "blob:"],
    "connect-src": [CSP.SELF],
    "worker-src": ["blob:"],
    "form-action": [CSP.SELF],
    "base-uri": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
}

# Accounts

AUTH_USER_MODEL = "atlas.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "login"

# Pages

ROOT_URLCONF = "markerlens.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "atlas.pages.middleware.site_context",
            ],
            "libraries": {"atlas_pages": "atlas.pages.tags", "screening_pages": "screening.pages.tags"},
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # Serves the installed files, with no collect step.
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
USE_I18N = False
TIME_ZONE = os.environ.get("MARKERLENS_TIME_ZONE", "UTC")

# REST API

REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "atlas.api.requests.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["atlas.api.requests.HasRole"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["atlas.api.requests.JsonParser"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "atlas.api.requests.AnyAccept",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "atlas.api.paging.CursorPaging",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "atlas.api.openapi.Schema",
    "EXCEPTION_HANDLER": "atlas.api.errors.error_response",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS: dict[str, Any] = {
    "TITLE": "Markerlens API",
    "DESCRIPTION": (
        "Upload images, read what was measured, and run screens. Send a token from "
        "`markerlens token create` as `Authorization: Bearer TOKEN`. A list gives the address of its "
        "next page in `next`, and every failure has one `error` object."
    ),
    "VERSION": __version__,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [],  # Choices stay beside their field, and need no name of their own.
    "SORT_OPERATIONS": False,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["atlas.api.requests.HasRole"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None, "defaultModelsExpandDepth": 0},
}

# Database

DATABASES: dict[str, Any]
if database_url := os.environ.get("DATABASE_URL"):
    DATABASES = {"default": dj_database_url.parse(database_url, conn_max_age=300, conn_health_checks=True)}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "markerlens.sqlite3"}}
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
    }
else:  # JIT compilation takes longer than the largest query takes to run.
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("options", "-c jit=off")

# Files and uploads

STORAGES: dict[str, dict[str, Any]] = {
    "default": {"BACKEND": "atlas.storage.blobs.AtomicFileStorage", "OPTIONS": {"location": HOME / "files"}},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if bucket := os.environ.get("MARKERLENS_S3_BUCKET"):
    STORAGES["default"] = {
        "BACKEND": "atlas.storage.bucket.BucketStorage",
        "OPTIONS": {"bucket_name": bucket, "endpoint_url": os.environ.get("MARKERLENS_S3_URL") or None},
    }
CACHE_BYTES = float(os.environ.get("MARKERLENS_CACHE_GB") or 5) * 1e9
FILE_UPLOAD_HANDLERS = ["atlas.ingest.uploads.spooling.SpoolingHandler"]
DATA_UPLOAD_MAX_NUMBER_FILES = MAX_REQUEST_FILES
DATA_UPLOAD_MAX_NUMBER_FIELDS = MAX_REQUEST_FILES + 100  # Each file may come with its path.
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 << 20

# Workers

BROKER_FOLDER = None if os.environ.get("REDIS_URL") else HOME / "broker"
CELERY_BROKER_URL = os.environ.get("REDIS_URL") or "filesystem://localhost"
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = (
    {
        "data_folder_in": str(BROKER_FOLDER / "messages"),
        "data_folder_out": str(BROKER_FOLDER / "messages"),
        "control_folder": str(BROKER_FOLDER / "control"),
        "polling_interval": 0.05,
    }
    if BROKER_FOLDER
    else {"socket_connect_timeout": 2, "socket_timeout": 10}
)
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_ACKS_LATE = True
CELERY_TASK_REJECT_ON_WORKER_LOST = True
# With the folder as broker, a finished task keeps its slot for up to two seconds.
CELERY_WORKER_PREFETCH_MULTIPLIER = 4 if BROKER_FOLDER else 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False

# A worker that has not renewed its lease for this long is considered dead.
LEASE_SECONDS = float(os.environ.get("MARKERLENS_LEASE_SECONDS", "45"))

# Human Protein Atlas

ATLAS_URL = os.environ.get("MARKERLENS_ATLAS_URL", "").strip()
ATLAS_EXTRA_HOSTS = os.environ.get("MARKERLENS_ATLAS_EXTRA_HOSTS", "").replace(",", " ").split()
ATLAS_RATE = float(os.environ.get("MARKERLENS_ATLAS_RATE") or (20 if ATLAS_URL else 5))
ATLAS_CONTACT = os.environ.get("MARKERLENS_ATLAS_CONTACT", "")

# Email

# Without a mail server there is no mailer, and a scheduled screen reports that it sent nothing.
MAILERS: dict[str, dict[str, Any]] = {}
SILENCED_SYSTEM_CHECKS = ["mail.W001"]
if mail_host := os.environ.get("MARKERLENS_EMAIL_HOST"):
    mail_port = int(os.environ.get("MARKERLENS_EMAIL_PORT") or 587)
    MAILERS["default"] = {
        "BACKEND": "django.core.mail.backends.smtp.EmailBackend",
        "OPTIONS": {
            "host": mail_host,
            "port": mail_port,
            "username": os.environ.get("MARKERLENS_EMAIL_USER", ""),
            "password": os.environ.get("MARKERLENS_EMAIL_PASSWORD", ""),
            "use_ssl": mail_port == 465,
            "use_tls": mail_port != 465 and os.environ.get("MARKERLENS_EMAIL_TLS") != "0",
            "timeout": 30,
        },
    }
DEFAULT_FROM_EMAIL = os.environ.get("MARKERLENS_EMAIL_FROM") or "markerlens@localhost"
DASHBOARD_URL = os.environ.get("MARKERLENS_DASHBOARD_URL", "").rstrip("/")

# Logging

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": ["levelname", "name", "process", "message"],
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": True,
        },
    },
    "handlers": {
        "console": {
            "class": "logging.StreamHandler",
            "formatter": os.environ.get("MARKERLENS_LOG_FORMAT", "plain"),
        }
    },
    "root": {"handlers": ["console"], "level": os.environ.get("MARKERLENS_LOG_LEVEL", "WARNING").upper()},
    "loggers": {
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
        "celery": {"level": "WARNING"},
        "httpx": {"level": "WARNING"},  # It would log each URL, with a mirror's password.
    },
}
