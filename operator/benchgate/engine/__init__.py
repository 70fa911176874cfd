"""A run's state machine: records in, next steps out. It knows no Kubernetes.

`plan` freezes the inputs, `orders` prepares a step, `settling` grades how a try ended, `journal` stores
that, `state` folds it into what is left to do, and `closing` signs the evidence.
"""
