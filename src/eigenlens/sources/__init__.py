"""Tables in one machine's memory, which hand out blocks: dense, sparse or on a GPU."""
