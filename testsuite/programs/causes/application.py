"""For gunicorn. A request never ends."""

import time


def application(environment, start_response):
    time.sleep(3600)  # request
