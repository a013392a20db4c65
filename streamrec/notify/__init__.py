"""Notifications with a picture, through Apprise. See docs/notifications.md."""
