//! Fakes and fixtures for testing coding-agent plugins and their hosts.
