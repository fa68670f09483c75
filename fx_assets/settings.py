"""Every setting, read from the environment into one typed object."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from fx_assets import calendar, currencies, urls
from fx_assets.errors import UsageError, plain
from fx_assets.model_rules import BUILTIN, DEFAULT_RULES, FIXINGS_BETWEEN_ATTEMPTS, NO_MODEL, Rules
from fx_assets.providers import (
    BANKS,
    ECB,
    EVERYTHING,
    PROVIDERS,
    Provider,
    Selection,
    per_euro,
)

NAMED_SOURCES = ("auto", "bundled", "frankfurter", "ecb")
_BANKS_EXAMPLE = "expected banks and their currencies, such as NBP:USD,EUR CNB:EUR"
_ESCAPES = "in whose password each @ / ? # and % is written %40 %2F %3F %23 and %25"


def currency_code(text: str) -> str:
    code = currencies.parse(text)
    if code in currencies.MINOR_UNITS:
        raise ValueError(f"'{code}' is a minor unit; its currency is {currencies.major(code)}")
    return code


def source_name(text: str) -> str:
    """A named source, or the absolute path of a file that exists."""
    if text.lower() in NAMED_SOURCES:
        return text.lower()
    path = Path(text).expanduser()
    if not path.is_file():
        shown = "a URL" if urls.may_be_one(text) else f"'{text}'"
        raise ValueError(f"{shown} is neither a file nor one of {', '.join(NAMED_SOURCES)}")
    return str(path.absolute())


def _web_address(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("expected an address that starts with http:// or https://")
    return url


def _postgres_address(url: SecretStr) -> SecretStr:
    """The name of a driver, as SQLAlchemy's URLs have it, is dropped."""
    found = urls.parse(url.get_secret_value().strip())
    is_postgres = found and re.fullmatch(r"postgres(ql)?(\+\w+)?", found["scheme"].lower())
    if not found or not is_postgres or re.search("[&=]", found["path"] or ""):
        raise ValueError(
            f"expected postgresql://user:password@host:port/database?option=value, {_ESCAPES}"
        )
    return SecretStr("postgresql" + found[0].removeprefix(found["scheme"]))


def _broker_address(url: SecretStr) -> SecretStr:
    """Celery prints all of it but the password, so that must be where a password belongs."""
    found = urls.parse(url.get_secret_value())
    is_plain = found and re.fullmatch(r"[^,/]+(/\d*)?", found["hosts"] + (found["path"] or ""))
    if not found or not is_plain or (found["login"] and ":" not in found["login"]):
        raise ValueError(f"expected redis://user:password@host:port/number, {_ESCAPES}")
    return url


def _tracking_address(uri: SecretStr) -> SecretStr:
    """MLflow would take a mistyped URL for a folder, and make that."""
    text = uri.get_secret_value()
    is_local = text.startswith(("sqlite:///", "file:")) or not re.search("[:@?=]", text)
    if not is_local and not urls.parse(text):
        raise ValueError(f"expected a folder or scheme://user:password@host:port/path, {_ESCAPES}")
    return uri


def _schema_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,63}", name):
        raise ValueError("expected at most 63 letters, digits, underscores and hyphens")
    return name


def _trainer_name(text: str) -> str:
    if text.lower() in (BUILTIN, NO_MODEL):
        return text.lower()
    module, _, function = text.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), function)):
        raise ValueError(f"expected {BUILTIN}, {NO_MODEL} or package.module:function")
    return text


def _module_name(text: str) -> str:
    if not all(part.isidentifier() for part in text.split(".")) or text.endswith(".py"):
        raise ValueError("expected the name of a module, such as package.module")
    return text


def _words(value: Any) -> Any:
    return re.findall(r"[^\s,;]+", value) if isinstance(value, str) else value


def _extra_codes(words: tuple[str, ...]) -> tuple[str, ...]:
    """In capitals, ALL is the Albanian lek."""
    if not any(word.lower() == EVERYTHING and word != "ALL" for word in words):
        return tuple(map(currency_code, words))
    if len(words) > 1:
        raise ValueError(f"'{EVERYTHING}' stands alone; the Albanian lek is written ALL")
    return (EVERYTHING,)


def _banks(value: Any) -> Any:
    """`NBP:USD,EUR CNB:EUR` as the currencies of each bank."""
    if not isinstance(value, str):
        return value
    if not re.fullmatch(r"[A-Za-z:,;\s]*", value):
        # It is not quoted, since it may be a URL that belongs in another setting.
        raise ValueError(_BANKS_EXAMPLE)
    banks = {provider.name: provider for provider in BANKS}
    before, *parts = re.split(r"(\w+)\s*:", value)
    if _words(before):
        raise ValueError(_BANKS_EXAMPLE)
    found: dict[str, tuple[str, ...]] = {}
    for name, words in zip(map(str.upper, parts[::2]), map(_words, parts[1::2]), strict=True):
        if name not in banks:
            raise ValueError(f"'{plain(name)}' is not one of the banks {', '.join(banks)}")
        codes = tuple(map(currency_code, words))
        if bare := [name] if not codes else [code for code in codes if code in banks]:
            raise ValueError(f"{bare[0]} needs its currencies, as in {bare[0]}:USD,EUR")
        if banks[name].home in codes:
            raise ValueError(f"{name} quotes against {banks[name].home}, so leave that out")
        found[name] = found.get(name, ()) + codes
    return tuple(found.items())


Currency = Annotated[str, AfterValidator(currency_code)]
WebAddress = Annotated[SecretStr, AfterValidator(_web_address)]


class Settings(BaseSettings):
    """URLs may hold credentials, so they are secrets, which print as stars."""

    model_config = SettingsConfigDict(env_prefix="FX_", env_ignore_empty=True, frozen=True)

    home: Path = Path("fx_data")
    source: Annotated[str, AfterValidator(source_name)] = "auto"
    frankfurter_url: WebAddress = SecretStr("https://api.frankfurter.dev")
    ecb_url: WebAddress = SecretStr("https://www.ecb.europa.eu/stats/eurofxref/eurofxref-hist.zip")
    retry_seconds: float = Field(default=0.25, ge=0, le=600)
    timeout_seconds: float = Field(default=10, gt=0, le=600)
    until: date | None = None
    base: Currency = "USD"
    required_currencies: Annotated[tuple[Currency, ...], NoDecode, BeforeValidator(_words)] = ()
    extra_currencies: Annotated[
        tuple[str, ...], NoDecode, BeforeValidator(_words), AfterValidator(_extra_codes)
    ] = ()
    official_rates: Annotated[
        tuple[tuple[str, tuple[str, ...]], ...], NoDecode, BeforeValidator(_banks)
    ] = ()
    definitions: Annotated[str, AfterValidator(_module_name)] | None = None
    model: Annotated[str, AfterValidator(_trainer_name)] = BUILTIN
    promotion_margin: float = Field(default=DEFAULT_RULES.promotion_margin, ge=0, lt=100)
    retrain_every: int = Field(default=DEFAULT_RULES.retrain_every, ge=FIXINGS_BETWEEN_ATTEMPTS)
    drift_tolerance: float = Field(default=DEFAULT_RULES.drift_tolerance, gt=0, allow_inf_nan=False)
    notify_urls: SecretStr = SecretStr("")
    publish_url: Annotated[SecretStr, AfterValidator(_postgres_address)] | None = None
    publish_schema: Annotated[str, AfterValidator(_schema_name)] = "fx"
    celery_broker_url: Annotated[SecretStr, AfterValidator(_broker_address)] | None = None
    tracking_uri: Annotated[SecretStr, AfterValidator(_tracking_address)] | None = Field(
        default=None, validation_alias="MLFLOW_TRACKING_URI"
    )
    registry_uri: SecretStr | None = Field(default=None, validation_alias="MLFLOW_REGISTRY_URI")

    def selection(self, provider: Provider) -> Selection:
        return provider.selection(self.extra_currencies, dict(self.official_rates))

    @property
    def other_providers(self) -> list[Provider]:
        """Those besides the ECB that are asked for a currency."""
        return [each for each in PROVIDERS if self.selection(each)]

    @property
    def providers(self) -> list[Provider]:
        return [ECB, *self.other_providers]

    @property
    def providers_per_euro(self) -> list[Provider]:
        """Those whose rates a conversion uses if it names no provider."""
        return [each for each in per_euro() if each in self.providers]

    @property
    def assets_per_euro(self) -> list[str]:
        return [each.named("fx") for each in self.providers_per_euro]

    @property
    def publish_place(self) -> str:
        """The host, database and schema. Show it only after Postgres has accepted the URL."""
        found = self.publish_url and urls.parse(self.publish_url.get_secret_value())
        if not found:
            return ""
        return f"{found['hosts']}{found['path'] or ''}, schema {self.publish_schema}"

    @property
    def has_model(self) -> bool:
        return self.model != NO_MODEL

    @property
    def model_rules(self) -> Rules:
        return Rules(self.promotion_margin, self.retrain_every, self.drift_tolerance)

    @property
    def registry_folder(self) -> Path:
        return self.home / "mlflow"

    @property
    def mlflow_uri(self) -> str | None:
        """With a SQLite path made absolute, so that it names one store from any folder."""
        uri = self.tracking_uri.get_secret_value() if self.tracking_uri else None
        if uri and uri.startswith("sqlite:///"):
            return f"sqlite:///{Path(uri.removeprefix('sqlite:///')).absolute()}"
        return uri

    @field_validator("home")
    @classmethod
    def _absolute_folder(cls, home: Path) -> Path:
        home = home.expanduser().resolve()
        if any(path.is_file() for path in (home, *home.parents)):
            raise ValueError(f"{home} is a file or inside one, and must be a folder")
        return home

    @field_validator("until", mode="before")
    @classmethod
    def _day_with_rates(cls, value: str | date | None) -> date | None:
        day = calendar.parse_day(value) if isinstance(value, str) else value
        if day and day < calendar.FIRST_DAY:
            raise ValueError(f"the first fixing is {calendar.FIRST_DAY}")
        return day

    # Pydantic runs the last of these first.
    @field_validator(
        "home", "base", "until", "required_currencies", "extra_currencies", mode="before"
    )
    @classmethod
    def _no_url(cls, value: Any, info: ValidationInfo) -> Any:
        """One that has landed in the wrong setting would be quoted, or become a folder's name."""
        is_path = info.field_name == "home" and not re.search(r":/|:.*@", str(value))
        if isinstance(value, str) and urls.may_be_one(value) and not is_path:
            raise ValueError("it looks like a URL, which belongs in another setting")
        return value


def _variable(field: str) -> str:
    return field if field.isupper() else f"FX_{field.upper()}"


def load_settings() -> Settings:
    """The settings, or a UsageError that names each bad one."""
    try:
        return Settings()
    except ValidationError as error:
        problems = [
            f"{_variable(str(problem['loc'][0]))}: {problem['msg'].removeprefix('Value error, ')}."
            for problem in error.errors()
        ]
    # Raised out here, as pydantic's own error quotes the values.
    raise UsageError(" ".join(problems))


def load_settings_with_model() -> Settings:
    """For what cannot work without the risk model."""
    settings = load_settings()
    if not settings.has_model:
        raise UsageError(
            f"This needs the risk model, which FX_MODEL={NO_MODEL} has switched off. "
            "Stored models are kept, and work again without that setting."
        )
    return settings
