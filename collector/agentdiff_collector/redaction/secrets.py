"""The ready set: names that hold credentials, and the shapes of common ones.

Where a pattern has a group called `secret`, only that group is replaced.
"""

import re

SECRET_KEYS = (
    "*authorization",
    "*cookie",
    "*password",
    "passwd",
    "passphrase",
    "*secret",
    "*secret?key",
    "*secretkey",
    "*access?key",
    "*accesskey",
    "*api?key",
    "*apikey",
    "*private?key",
    "*privatekey",
    "token",
    *(f"*{kind}{gap}token" for kind in ("access", "refresh", "auth", "api", "session") for gap in ("", "?")),
)

_PREFIXED_TOKENS = (
    r"sk-[A-Za-z0-9_-]{20,}",  # OpenAI, Anthropic and their imitators
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",  # Stripe
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",  # AWS
    r"AIza[A-Za-z0-9_-]{35}",  # Google
    r"ya29\.[A-Za-z0-9_-]{20,}",
    r"gh[pousr]_[A-Za-z0-9]{30,}",  # GitHub
    r"github_pat_[A-Za-z0-9_]{30,}",
    r"glpat-[A-Za-z0-9_-]{20,}",  # GitLab
    r"xox[abeprs]-[A-Za-z0-9-]{10,}",  # Slack
    r"(?:hf|gsk|npm)_[A-Za-z0-9]{30,}",  # Hugging Face, Groq, npm
    r"eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]*",  # JSON web tokens
)

SECRET_PATTERNS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt]))(?:{'|'.join(_PREFIXED_TOKENS)})",
        r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,30}-----|\Z)",
        r"[Bb]earer (?P<secret>[A-Za-z0-9._~+/-]{16,}=*)",
        r"uthorization: Basic (?P<secret>[A-Za-z0-9+/]{8,}=*)",
        r"://[^\s:/@\"']{0,256}+:(?P<secret>[^\s/@\"']{1,256}+)@",
        r"(?i)(?:password|passwd|secret|token|(?:api|access|secret)[_-]?key)=[\"']?(?P<secret>[^\s&\"'\\;]{6,})",
    )
)
