# The gauges and their thresholds are declared in lib/operations/health.ts. A test keeps the two alike.
Resources:
  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties: { TopicName: 'outrigger-${sls:stage}-alarms' }

  AlarmEmail:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: { TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmAddress }

  HeldDeletionAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties: &gauge
      AlarmName: outrigger-${sls:stage}-held-deletion
      AlarmDescription: >-
        A deletion waits for a person. "outrigger status --all --stage ${sls:stage}" names the clusters.
        See docs/alarms.md#held-deletion
      MetricName: HeldDeletions
      Threshold: 1
      Namespace: outrigger/${sls:stage}
      Dimensions: [{ Name: service, Value: outrigger }]
      Statistic: Maximum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Period: 60
      EvaluationPeriods: 3
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  StaleSweepAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *gauge
      AlarmName: outrigger-${sls:stage}-stale-sweep
      AlarmDescription: >-
        A cluster has not been reconciled for five minutes. "outrigger status --all --stage ${sls:stage}" names the clusters.
        See docs/alarms.md#stale-sweep
      MetricName: SweepAgeSeconds
      Threshold: 300
      TreatMissingData: breaching

  DegradedClusterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *gauge
      AlarmName: outrigger-${sls:stage}-degraded-cluster
      AlarmDescription: >-
        A cluster is degraded, halted or failing. "outrigger status --all --stage ${sls:stage}" names the clusters.
        See docs/alarms.md#degraded-cluster
      MetricName: Degraded
      Threshold: 1

  PendingServiceAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *gauge
      AlarmName: outrigger-${sls:stage}-pending-service
      AlarmDescription: >-
        A Service has been unsettled for 15 minutes. "outrigger status --all --stage ${sls:stage}" names the clusters.
        See docs/alarms.md#pending-service
      MetricName: PendingServiceSeconds
      Threshold: 900

  IdleLeaderAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *gauge
      AlarmName: outrigger-${sls:stage}-idle-leader
      AlarmDescription: >-
        The in-cluster controller holds the Lease, and work stays undone. "outrigger status --all --stage ${sls:stage}" names the clusters.
        See docs/alarms.md#idle-leader
      MetricName: UndoneWorkSeconds
      Threshold: 900

  FallingBehindAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *gauge
      AlarmName: outrigger-${sls:stage}-falling-behind
      AlarmDescription: >-
        A change has waited too long for its turn. "outrigger status --all --stage ${sls:stage}" names the clusters.
        See docs/alarms.md#falling-behind
      MetricName: UnservedChangeSeconds
      Threshold: 300

  HeldRescueAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *gauge
      AlarmName: outrigger-${sls:stage}-held-rescue
      AlarmDescription: >-
        A dead, hung or departing Node needs a person. "outrigger status --all --stage ${sls:stage}" names the clusters.
        See docs/alarms.md#held-rescue
      MetricName: HeldRescues
      Threshold: 1

  HeldAddressAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *gauge
      AlarmName: outrigger-${sls:stage}-held-address
      AlarmDescription: >-
        The API address or an address pool needs a person. "outrigger status --all --stage ${sls:stage}" names the clusters.
        See docs/alarms.md#held-address
      MetricName: HeldAddresses
      Threshold: 1

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *gauge
      AlarmName: outrigger-${sls:stage}-dead-letters
      AlarmDescription: Reconcile requests could not be served. See docs/alarms.md#dead-letters
      MetricName: ApproximateNumberOfMessagesVisible
      Threshold: 1
      Namespace: AWS/SQS
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName }]
      EvaluationPeriods: 1

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: outrigger-${sls:stage}-${aws:region}
      DashboardBody: !Sub |
        { "widgets": [
          { "type": "alarm", "width": 24, "height": 3, "properties": { "title": "Alarms", "alarms": [
            "arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:outrigger-${sls:stage}-stale-sweep",
            "arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:outrigger-${sls:stage}-dead-letters",
            "arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:outrigger-${sls:stage}-held-deletion",
            "arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:outrigger-${sls:stage}-held-rescue",
            "arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:outrigger-${sls:stage}-held-address",
            "arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:outrigger-${sls:stage}-degraded-cluster",
            "arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:outrigger-${sls:stage}-pending-service",
            "arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:outrigger-${sls:stage}-falling-behind",
            "arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:outrigger-${sls:stage}-idle-leader"] } },
          { "type": "log", "width": 24, "height": 6, "properties": { "title": "Clusters in alarm", "region": "${AWS::Region}",
            "query": "SOURCE '${SweepLogGroup}' | filter type = 'alarm' | stats latest(@timestamp) as seen, latest(message) as why by cluster, alarm | sort seen desc" } },
          { "type": "metric", "width": 8, "height": 6, "properties": { "title": "Longest waits", "region": "${AWS::Region}",
            "stat": "Maximum", "period": 60, "metrics": [
              ["outrigger/${sls:stage}", "SweepAgeSeconds", "service", "outrigger"],
              ["outrigger/${sls:stage}", "PendingServiceSeconds", "service", "outrigger"],
              ["outrigger/${sls:stage}", "UnservedChangeSeconds", "service", "outrigger"],
              ["outrigger/${sls:stage}", "UndoneWorkSeconds", "service", "outrigger"]] } },
          { "type": "metric", "width": 8, "height": 6, "properties": { "title": "Clusters, and the worst of them", "region": "${AWS::Region}",
            "stat": "Maximum", "period": 60, "metrics": [
              ["outrigger/${sls:stage}", "Clusters", "service", "outrigger"],
              ["outrigger/${sls:stage}", "Degraded", "service", "outrigger"],
              ["outrigger/${sls:stage}", "HeldDeletions", "service", "outrigger"]] } },
          { "type": "metric", "width": 8, "height": 6, "properties": { "title": "Node incidents in the worst cluster", "region": "${AWS::Region}",
            "stat": "Maximum", "period": 60, "metrics": [
              ["outrigger/${sls:stage}", "OutOfServiceNodes", "service", "outrigger"],
              ["outrigger/${sls:stage}", "FencingNodes", "service", "outrigger"],
              ["outrigger/${sls:stage}", "DrainingNodes", "service", "outrigger"],
              ["outrigger/${sls:stage}", "HeldAddresses", "service", "outrigger"],
              ["outrigger/${sls:stage}", "HeldRescues", "service", "outrigger"]] } },
          { "type": "metric", "width": 8, "height": 6, "properties": { "title": "Writes", "region": "${AWS::Region}",
            "stat": "Sum", "period": 60, "metrics": [
              ["outrigger/${sls:stage}", "Writes", "service", "outrigger"]] } },
          { "type": "metric", "width": 8, "height": 6, "properties": { "title": "Reconciles, 95th percentile", "region": "${AWS::Region}",
            "stat": "p95", "period": 60, "metrics": [
              ["outrigger/${sls:stage}", "PassSeconds", "service", "outrigger"]] } },
          { "type": "metric", "width": 8, "height": 6, "properties": { "title": "Queues", "region": "${AWS::Region}",
            "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${HintQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetterQueue.QueueName}"]] } },
          { "type": "metric", "width": 8, "height": 6, "properties": { "title": "Failed and throttled invocations", "region": "${AWS::Region}",
            "stat": "Sum", "period": 60, "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${WebhookLambdaFunction}"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${WebhookLambdaFunction}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${ReconcileLambdaFunction}"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${ReconcileLambdaFunction}"]] } },
          { "type": "log", "width": 24, "height": 8, "properties": { "title": "Latest writes", "region": "${AWS::Region}",
            "query": "SOURCE '${ReconcileLogGroup}' | SOURCE '${CleanupLogGroup}' | filter type = 'write' | fields @timestamp, cluster, message, change.reason | sort @timestamp desc | limit 100" } }
        ] }

Outputs:
  AlarmTopicArn:
    Description: Subscribe a pager to this
    Value: !Ref AlarmTopic
