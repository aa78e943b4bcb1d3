"""Changes a test broker's users, and waits until the broker has taken the change in.

Usage: administer.py BROKER password '[USER, PASSWORD]'
       administer.py BROKER grant '[[USER, OPERATION, KIND, PREFIX], ...]'
"""

import json
import re
import sys
import time
from collections.abc import Callable
from typing import Any

from confluent_kafka.admin import AdminClient
from confluent_kafka.admin._acl import AclBinding, AclBindingFilter
from confluent_kafka.admin._scram import (
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        if time.monotonic() > deadline:
            sys.exit("the broker has not taken the change in")
        time.sleep(0.05)


def set_password(admin: AdminClient, user: str, password: str) -> None:
    for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
        info = ScramCredentialInfo(mechanism, 4096)
        change = UserScramCredentialUpsertion(user, info, password.encode())
        admin.alter_user_scram_credentials([change])[user].result()
    # The broker applies changes in order, and can be asked about an ACL but not a password.
    grant(admin, [["nobody", "Read", "TOPIC", str(time.time_ns())]])


def grant(admin: AdminClient, grants: list[list[str]]) -> None:
    def binding(user: str, operation: str, kind: str, prefix: str) -> AclBinding:
        operation = re.sub("(?<=.)([A-Z])", r"_\1", operation).upper()
        return AclBinding(kind, prefix, "PREFIXED", f"User:{user}", "*", operation, "ALLOW")

    wanted = [binding(*each) for each in grants]
    for created in admin.create_acls(wanted).values():
        created.result()
    # The library takes None for a wildcard, though its types do not say so.
    anything: Any = None
    every = AclBindingFilter("ANY", anything, "ANY", anything, anything, "ANY", "ANY")
    wait_until(lambda: set(wanted) <= set(admin.describe_acls(every).result()))


def main(broker: str, command: str, argument: str) -> None:
    admin = AdminClient({"bootstrap.servers": broker})
    if command == "password":
        set_password(admin, *json.loads(argument))
    else:
        grant(admin, json.loads(argument))


if __name__ == "__main__":
    main(*sys.argv[1:])
