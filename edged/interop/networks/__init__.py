"""Imports Bayesian networks from BIF, XMLBIF and GeNIe XDSL files."""
