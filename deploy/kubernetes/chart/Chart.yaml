apiVersion: v2
name: rackscope
description: Finds the millisecond bursts that overflow a rack switch's buffer, and the tasks behind them
version: 0.1.0
appVersion: 0.1.0
# From then on, a pod's token names its node.
kubeVersion: ">=1.30.0-0"
