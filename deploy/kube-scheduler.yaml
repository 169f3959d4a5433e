# kube-scheduler --config, with `rackscope extender` beside it. See docs/scheduler.md.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
extenders:
  - urlPrefix: http://127.0.0.1:9471
    # No filter: advice steers a pod, and never leaves one pending.
    prioritizeVerb: prioritize
    # The scheduler turns each point into 10 × this; a built-in plugin gives 0 to 100 × its own weight of 1 to 3.
    weight: 5
    # Only the nodes' names are sent.
    nodeCacheCapable: true
    ignorable: true
    httpTimeout: 1s
