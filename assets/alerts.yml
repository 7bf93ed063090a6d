# Prometheus alert rules for `nomadscope watch --listen`. Incidents have had their grace already, so they need no `for`.
groups:
  - name: nomadscope
    rules:
      - alert: NomadCritical
        expr: nomadscope_incident{severity="critical"} > 0
        labels:
          severity: page
        annotations:
          summary: "Incident {{ $labels.incident }} in {{ $labels.cluster }}/{{ $labels.region }}; run: nomadscope why"

      - alert: NomadWarning
        expr: nomadscope_incident{severity="warning"} > 0
        labels:
          severity: ticket
        annotations:
          summary: "Incident {{ $labels.incident }} in {{ $labels.cluster }}/{{ $labels.region }}"

      # No incidents means nothing while it cannot see, or is not there.
      - alert: NomadscopeBlind
        expr: nomadscope_sees_everything == 0 or absent(nomadscope_sees_everything)
        for: 5m
        labels:
          severity: page
        annotations:
          summary: The watcher is gone, or cannot read some region

      - alert: NomadscopeBlindSpot
        expr: nomadscope_blind_spots > 0
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: "The health of some jobs is not known; run: nomadscope check"

      - alert: NomadscopeSourceOld
        expr: nomadscope_source_age_seconds > 300
        labels:
          severity: ticket
        annotations:
          summary: "{{ $labels.source }} of {{ $labels.region }} has not been read for five minutes"
