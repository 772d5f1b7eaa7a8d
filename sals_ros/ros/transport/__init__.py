"""Subscriptions, publishers and middleware workarounds."""
