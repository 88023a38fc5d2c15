"""Runs a site's cameras: a thread reads each, a few analyse them all, and others store and send what they find."""
