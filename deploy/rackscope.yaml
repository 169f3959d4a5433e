# Every key is optional. See docs/configuration.md.
racks:
  r12:
    hosts: "gpu[001-016],login1"

# Every host keeps its last hour, and loss captures its rack with nobody asking. See docs/recorder.md.
recorder:
  racks: "*"

sweeps:
  - name: hourly
    every: 1h
    jitter: 20m
    concurrency: 50
  - name: close-up
    cron: "30 9 * * 1-5"
    timezone: America/Chicago
    racks: ["r1*"]
    sample: 10%
    interval: 100us

switches:
  default: { alpha: 1, buffer: 3.6MB }
  # Adds the switch's own discards and errors to each report. See docs/switches.md.
  # tor-r12: { snmp: { address: 10.0.12.1, community: { env: TOR_COMMUNITY } } }

sites:
  chicago: [10.1.0.0/16, "fd00:1::/32"]
  new-york: [10.2.0.0/16]

links:
  chi-nyc:
    from: chicago
    to: new-york
    speed: 10G
    snmp:
      address: router1.example.com
      interface: et-0/0/1
      community: { env: ROUTER_COMMUNITY }

retention:
  samples: 3d
  reports: 30d
