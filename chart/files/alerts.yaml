# A Prometheus rule file. docs/runbook.md has a row for each alert.
# It assumes that the scrape job is called doorward. The apiserver_ metrics come from the API server.
# Only a named instance has the label doorward_instance. The chart rewrites the file for one.
# `unless ... offset` catches a counter's first increment, which `increase` cannot see.
groups:
  - name: doorward
    rules:
      - alert: DoorwardDown
        expr: absent(up{job="doorward"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No Doorward replica is up. Writes that a fail-closed policy matches are refused."
      - alert: DoorwardOneReplica
        expr: count(up{job="doorward"} == 1) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Only one replica is running."
      - alert: DoorwardUnreachable
        expr: sum by (name) (rate(apiserver_admission_webhook_rejection_count{name=~"(.*[.])?(mutate|validate|earlier|canary|lint)[.]doorward[.]dev", error_type="calling_webhook_error"}[5m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The API server cannot call {{ $labels.name }}, and refuses the writes."
      - alert: DoorwardBypassed
        expr: sum by (name) (rate(apiserver_admission_webhook_fail_open_count{name=~"(.*[.])?(mutate|validate|earlier|canary|lint)[.]doorward[.]dev", name!~"(canary|lint)[.]doorward[.]dev"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The API server cannot call {{ $labels.name }}, and admits the writes unchecked."
      - alert: DoorwardOnProbation
        expr: max(doorward_probation{doorward_instance=""}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No call from the API server has reached Doorward, so the webhook enforces nothing."
      - alert: DoorwardPaused
        expr: max(doorward_paused{doorward_instance=""}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Break-glass is in use, so policies are not enforced."
      - alert: DoorwardNoLeader
        expr: max(doorward_leader{doorward_instance=""}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No replica holds the Lease, so policy changes are not registered."
      - alert: DoorwardRegistrationFailing
        expr: sum(rate(doorward_registration_failures_total{doorward_instance=""}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Doorward cannot write its webhook configurations, admission policies or policy statuses."
      - alert: DoorwardPolicySetAside
        expr: max by (source) (doorward_policy_mistakes{doorward_instance=""}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A policy from {{ $labels.source }} does not compile. Its last good version, if any, is in force."
      - alert: DoorwardPolicyForbidden
        expr: max(doorward_policies_forbidden{doorward_instance=""}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Doorward lacks a permission for a policy's lookup. A new policy is not enforced until it has it."
      - alert: DoorwardUnknownPolicy
        expr: sum(rate(doorward_unknown_policy_calls_total{doorward_instance=""}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A replica is receiving admission requests for a policy that it has not loaded."
      - alert: DoorwardPolicyFault
        expr: |
          sum by (policy) (
            increase(doorward_decisions_total{doorward_instance="", outcome="fault"}[10m]) > 0
            or (doorward_decisions_total{doorward_instance="", outcome="fault"} > 0 unless doorward_decisions_total{doorward_instance="", outcome="fault"} offset 10m)
          )
        labels: {severity: warning}
        annotations:
          summary: "The policy {{ $labels.policy }} cannot be evaluated for some objects, and refuses them."
      - alert: DoorwardFailingOpen
        expr: |
          sum by (policy) (
            increase(doorward_decisions_total{doorward_instance="", outcome="failed_open"}[10m]) > 0
            or (doorward_decisions_total{doorward_instance="", outcome="failed_open"} > 0 unless doorward_decisions_total{doorward_instance="", outcome="failed_open"} offset 10m)
          )
        labels: {severity: warning}
        annotations:
          summary: "The policy {{ $labels.policy }} could not be evaluated, and admitted writes unchecked."
      - alert: DoorwardUnavailable
        expr: sum(rate(doorward_reviews_total{doorward_instance="", verdict="unavailable"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Writes are refused with 503 because lookups are failing or requests are timing out."
      - alert: DoorwardLookupsFailing
        expr: sum by (kind) (rate(doorward_lookups_total{doorward_instance="", result="failed"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Lookups of {{ $labels.kind }} are failing."
      - alert: DoorwardCacheStale
        expr: max by (kind) (doorward_cache_age_seconds{doorward_instance=""}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} cannot be watched, so each of its lookups goes to the API server."
      - alert: DoorwardSlow
        expr: histogram_quantile(0.99, sum by (le, phase) (rate(doorward_review_duration_seconds_bucket{doorward_instance=""}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than one {{ $labels.phase }} call in a hundred takes over a second."
      - alert: DoorwardRejectingCalls
        expr: sum by (code) (rate(doorward_rejected_requests_total{doorward_instance=""}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls are answered with HTTP {{ $labels.code }} instead of an admission response."
      - alert: DoorwardCertificateUntrusted
        expr: doorward_certificate_trusted{doorward_instance=""} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no certificate that the API server would accept."
      - alert: DoorwardCertificateExpiring
        expr: (doorward_certificate_expiry_timestamp_seconds{doorward_instance=""} > 0) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."
      - alert: DoorwardCertificateErrors
        expr: rate(doorward_certificate_errors_total{doorward_instance=""}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read or write the CA's Secret, or cannot reload its certificate."
      - alert: DoorwardRotationStuck
        expr: max(doorward_certificate_rotating{doorward_instance=""}) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "A rotation of the CA has not finished."
