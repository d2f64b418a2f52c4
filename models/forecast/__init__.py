"""When a workflow will finish, from its shape, its progress and its earlier runs."""
