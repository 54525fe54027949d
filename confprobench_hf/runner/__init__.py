"""Joins a dataset, a task and a back end: plan, skip finished work, shard, append, and read the replies back."""
