"""The web page and its HTTP API. docs/web.md describes both."""

from streamrec.web.access import link, picture_link

__all__ = ["link", "picture_link"]
