"""Hold secrets in every kind of place, then abort or wait. Each secret has "hush" in it."""

import argparse
import collections
import os
import sys
import threading

Login = collections.namedtuple("Login", "user password")


class Client:
    __slots__ = ("api_key", "retries")


def inner(passed_on, from_environment):
    if "abort" in sys.argv:
        os.abort()
    os.read(0 * os.write(1, b"ready\n"), 1)


def holder(api_token, pin_passcode):
    client = Client()
    client.api_key, client.retries = ("hush1", ["hush2, )"]), 3
    login, options = Login("ann", "hush3"), argparse.Namespace(secret="hush4", lr=0.5)
    config = {"db": {"Password": "hush5", "port": 5432}, b"HF_TOKEN": b"hush6", "token": None}
    headers = [("Authorization", "Basic hush7"), ("Accept", "*/*")]
    url = "postgres://ann:hush/8@db:5432/runs?sslmode=on&access_token=hush9&x=1"
    body, request = '{"password": "hush\\"hush", "n": 1}', "GET /\r\nCookie: id=hush10"
    shell = "login --api-key hush11 --user ann"
    long_secret = "hush" * 3000
    cut = [["x" * 8192, long_secret], {"k": "x" * 8192, "a_key_that_is_cut_before_password": 1}]
    cut_url = "x" * 8160 + " https://ann:" + "0hush" * 20 + "@host"
    argv, environ, address = sys.argv, os.environ, "http://[::1]:80/a@b"
    threading.current_thread().name = "fetch " + api_token
    inner(f"sent {api_token}!", os.environ["WANDB_API_KEY"])
    return locals()


holder("hush-by-name", 271828)
