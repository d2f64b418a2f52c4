"""Asks HTCondor's own ClassAd evaluator what a policy will do, and which slots a job fits."""
