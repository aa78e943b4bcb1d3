"""Takes an MSK token only if AWS's own signer makes the same one, and prints when it expires.

Usage: check_msk_token.py <TOKEN

The signer is given the keys and the time, and so contacts nothing.
"""

import base64
import sys
from datetime import datetime
from unittest.mock import Mock, patch
from urllib.parse import parse_qs, urlsplit

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.credentials import CredentialProvider, Credentials

REGION = "eu-west-1"
# By id, the secret and the session token.
KEYS = {
    "USERKEYID": ("user/secret+key", None),
    "ROLEKEYID": ("role/secret+key", "session/token+with=signs"),
}


def parse(token: str) -> tuple[str, dict[str, list[str]]]:
    """The URL up to its query, and the query without the name of the program that signed it."""
    if "=" in token:
        sys.exit("the token is padded")
    url = base64.urlsafe_b64decode(token + "==").decode()
    query = parse_qs(urlsplit(url).query)
    del query["User-Agent"]
    return url.partition("?")[0], query


def main() -> None:
    given = parse(sys.stdin.read())
    key_id = given[1]["X-Amz-Credential"][0].partition("/")[0]
    provider = Mock(CredentialProvider, load=lambda: Credentials(key_id, *KEYS[key_id]))
    signed_at = datetime.strptime(given[1]["X-Amz-Date"][0], "%Y%m%dT%H%M%SZ")
    with patch("botocore.auth.get_current_datetime", return_value=signed_at):
        sign = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider
        expected, expires_at = sign(REGION, provider)
    if given != parse(expected):
        sys.exit("AWS's signer makes another token")
    print(expires_at)


if __name__ == "__main__":
    main()
