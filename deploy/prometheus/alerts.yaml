# For scrape jobs named rackscope-coordinator and rackscope-agent.
groups:
  - name: rackscope
    rules:
      - alert: RackscopeNoLeader
        expr: absent(rackscope_coordinator_leader == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No rackscope coordinator leads, so nothing is captured.
          description: Check the coordinators' logs, and that JetStream has a quorum.
      - alert: RackscopePartFailing
        expr: rackscope_coordinator_part_ok == 0 or rackscope_agent_part_ok == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A rackscope daemon's part cannot work: {{ $labels.part }}."
          description: Its /healthz gives the cause.
      - alert: RackscopeLeaderFlapping
        expr: sum(increase(rackscope_coordinator_elections_total[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: The lead changed hands more than 5 times in 15 minutes.
          description: Look for an overloaded coordinator, or an unsteady path to NATS.
      - alert: RackscopeCapturesFailing
        expr: >-
          sum(increase(rackscope_coordinator_reports_total{status="failed"}[2h]))
          > 0.1 * sum(increase(rackscope_coordinator_reports_total[2h]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over a tenth of captures sampled no host.
          description: "`rackscope captures --since 2h` lists them, and `rackscope show ID` gives each host's reason."
      - alert: RackscopeHostsSilent
        expr: sum(rackscope_hosts{status="silent"}) > 0.05 * sum(rackscope_hosts)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of the agents are silent.
          description: "`rackscope hosts` names them. Forget those that are gone for good."
      - alert: RackscopeNameConflict
        expr: rackscope_hosts{status="conflict"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Two agents claim one host name.
          description: "`rackscope hosts` names it. Give one of them another --host."
      - alert: RackscopeMalformedMessages
        expr: increase(rackscope_coordinator_malformed_messages_total[15m]) > 10
        labels: { severity: warning }
        annotations:
          summary: A coordinator is being sent messages that it cannot read.
          description: Its log names the subject. Upgrade coordinators before agents.
      - alert: RackscopeLeftPaused
        expr: rackscope_paused == 1
        for: 24h
        labels: { severity: info }
        annotations:
          summary: Sampling has been paused for a day.
          description: "`rackscope resume` allows it again."
      - alert: RackscopeRackLosingPackets
        expr: rackscope_rack_lossy_bursts >= 3 and rackscope_rack_lossy_bursts > 0.1 * rackscope_rack_bursts
        for: 3h
        labels: { severity: warning }
        annotations:
          summary: Over a tenth of the bursts in rack {{ $labels.rack }} lose packets.
          description: "`rackscope captures --lossy --rack RACK` lists the captures, whose findings name the cause."
      - alert: RackscopeRackLosingPacketsOutsideBursts
        expr: rackscope_rack_lost_packets >= 100 and rackscope_rack_lossy_bursts == 0
        for: 3h
        labels: { severity: warning }
        annotations:
          summary: Rack {{ $labels.rack }} loses packets while its ports are not busy.
          description: "`rackscope captures --lossy --rack RACK` lists the captures, whose findings name the cause."
      - alert: RackscopeRackUnwatched
        # A rack's gauges end 2 hours after its last capture.
        expr: >-
          max by (rack) (rackscope_rack_recording_hosts) == 0
          unless on (rack) rackscope_rack_capture_age_seconds
          unless on () rackscope_paused == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Rack {{ $labels.rack }} does not record, and has had no capture for 3 hours.
          description: Check `rackscope hosts --rack RACK`, and that a sweep or the recorder covers it.
      - alert: RackscopeLinkSaturated
        expr: max by (link) (rackscope_link_saturated) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Link {{ $labels.link }} is saturated.
          description: "`rackscope wan --link LINK` says who fills it."
      - alert: RackscopeLinkUnknown
        expr: max by (link) (rackscope_link_known) == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The state of link {{ $labels.link }} is unknown.
          description: "`rackscope wan links` says why."
      - alert: RackscopeAgentCannotDeliver
        expr: rackscope_agent_spool_sample_sets > 0 and increase(rackscope_agent_sample_sets_confirmed_total[30m]) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The agent on {{ $labels.instance }} holds sample sets that nobody confirms.
          description: Run `rackscope doctor` there.
      - alert: RackscopeAgentClockUnbounded
        expr: rackscope_agent_clock_bounded == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The clock of {{ $labels.instance }} has no error bound, so it is left out of contention.
          description: Run `rackscope doctor` there.
