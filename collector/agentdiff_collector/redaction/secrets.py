"""What `--redact secrets` removes: values under names that hold credentials, and tokens of known shapes.

Where a pattern has a group called `secret`, only that group is replaced.
"""

import re
from functools import cache
from importlib import import_module

SECRET_KEYS = (
    "*authorization",
    "*cookie",
    "*password",
    "*passwd",
    "*passphrase",
    "*secret",
    "token",
    *(
        f"*{kind}{gap}key"
        for kind in ("secret", "access", "api", "private", "auth", "account", "signing")
        for gap in ("", "?")
    ),
)

# A name that ends in "token" holds a credential, unless it is a paging cursor or a piece of a model's text.
SECRET_TOKEN_KEY = (
    r"(?!.*(?:page|next|continuation|cursor|sync|first|last|output|input|prompt|completion|total"
    r"|per|max|stop|[eb]os|pad)[_.-]?token\Z)"
    r"(?:.*[a-z0-9][_-]?token)\Z"
)

# The detectors of detect-secrets that recognize a token by its shape alone. Its others guess from entropy or
# from nearby words, and would take ids, which comparisons need.
_DETECTORS = (
    "aws.AWSKeyDetector",
    "azure_storage_key.AzureStorageKeyDetector",
    "discord.DiscordBotTokenDetector",
    "github_token.GitHubTokenDetector",
    "gitlab_token.GitLabTokenDetector",
    "mailchimp.MailchimpDetector",
    "pypi_token.PypiTokenDetector",
    "sendgrid.SendGridDetector",
    "slack.SlackDetector",
    "square_oauth.SquareOAuthDetector",
    "stripe.StripeDetector",
    "telegram_token.TelegramBotTokenDetector",
)

# The shapes that detect-secrets lacks, or matches only in part.
_MORE_TOKENS = (
    r"sk-[A-Za-z0-9_-]{20,}",  # OpenAI, Anthropic and their imitators
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",  # Stripe
    r"AIza[A-Za-z0-9_-]{35}|ya29\.[A-Za-z0-9_-]{20,}",  # Google
    r"(?:github_pat|gh[pousr]|hf|gsk|npm)_[A-Za-z0-9_]{30,}",  # GitHub, Hugging Face, Groq, npm
    r"xox[abeprs]-[A-Za-z0-9-]{10,}",  # Slack
    r"eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]*",  # JSON web tokens
)
_MORE_NAMES = ("passphrase", "token", "(?:secret|access|signing)_?key")

_IN_CONTEXT = (
    r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,30}-----|\Z)",
    r"[Bb]earer (?P<secret>[A-Za-z0-9._~+/-]{16,}=*)",
    r"uthorization: (?:Basic|[Tt]oken) (?P<secret>[A-Za-z0-9+/_-]{8,}=*)",
    r"://[^\s:/@\"']{0,256}+:(?P<secret>[^\s/@\"']{1,256}+)@",
    r"--(?:password|token|api-key) +[\"']?(?P<secret>[^\s\"'\\;-][^\s\"'\\;]{5,})",
)


@cache
def secret_patterns() -> tuple[re.Pattern[str], ...]:
    """Built on first use, because importing detect-secrets takes a third of a second."""
    shapes = list(_MORE_TOKENS)
    for detector in _DETECTORS:
        module, name = detector.split(".")
        found = getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist
        shapes += [pattern.pattern for pattern in found]
    token = rf"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt]))(?:{'|'.join(shapes)})[A-Za-z0-9_-]*"
    # PWD is the working directory far more often than a password.
    keywords = import_module("detect_secrets.plugins.keyword").DENYLIST
    names = "|".join(name.replace("_?", "[_-]?") for name in (*keywords, *_MORE_NAMES) if name != "pwd")
    assigned = (
        # NAME = "a value", in any language. The quotes may be escaped.
        rf"(?i)(?:{names})[ \t]{{0,9}}(?::=|=>|[:=])[ \t]{{0,9}}\\{{0,9}}[\"'`](?P<secret>[^\"'`\\\n]{{6,}})",
        # NAME=value and name: value, as in shells, URLs, headers, YAML and INI files.
        rf"(?i)(?:{names})[ \t]{{0,9}}[:=][ \t]{{0,9}}(?P<secret>[^\s&\"'\\;=][^\s&\"'\\;]{{5,}})",
    )
    return tuple(map(re.compile, (token, *_IN_CONTEXT, *assigned)))
