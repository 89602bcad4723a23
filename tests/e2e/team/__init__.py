"""Suites that share one deployment with two teams. An IAM evaluator judges the AWS calls of each test."""
