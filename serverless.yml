service: outrigger
frameworkVersion: '4'
configValidationMode: error

# Give these as --param name=value, or here under the stage's name. docs/deploy.md explains each.
params:
  default:
    subnets: ''
    securityGroups: ''
    httpsProxy: ''
    noProxy: ''
    alarmEmail: ''
    reconcileConcurrency: 50
    webhookConcurrency: ''
    logRetentionDays: 30

custom:
  # Reading this builds the bundles, so that a deploy never ships stale ones.
  bundles: ${file(deploy/build.cjs):bundles}

provider:
  name: aws
  runtime: nodejs24.x
  architecture: arm64
  region: ${opt:region, env:AWS_REGION, 'us-east-1'}
  memorySize: 256
  timeout: 30
  versionFunctions: false
  environment:
    OUTRIGGER_STAGE: ${sls:stage}
    OUTRIGGER_QUEUE_URL: !Ref HintQueue

package:
  individually: true
  excludeDevDependencies: false
  patterns: ['!**']

functions:
  webhook:
    description: Turns audit, admission and CloudEvents deliveries into hints
    handler: dist/functions/webhook.handler
    package: { patterns: ['${self:custom.bundles}/webhook{.cjs,/*}'] }
    role: WebhookRole
    # The API server waits 2 s for an admission review, and a cold start's speed goes with memory.
    memorySize: 1024
    url: true

  cloudEvent:
    description: Turns EC2 state changes into hints
    handler: dist/functions/cloud-event.handler
    package: { patterns: ['${self:custom.bundles}/cloud-event{.cjs,/*}'] }
    role: CloudEventRole
    events:
      - eventBridge:
          pattern:
            source: [aws.ec2]
            detail-type: [EC2 Instance State-change Notification]

  sweep:
    description: Queues a hint for each lane of each cluster, and measures the fleet's health
    handler: dist/functions/sweep.handler
    package: { patterns: ['${self:custom.bundles}/sweep{.cjs,/*}'] }
    role: SweepRole
    events:
      - schedule: rate(1 minute)

  reconcile:
    description: Runs passes
    handler: dist/functions/reconcile.handler
    package: { patterns: ['${self:custom.bundles}/reconcile{.cjs,/*}'] }
    role: ReconcileRole
    memorySize: 512
    timeout: 120
    environment: &proxy
      HTTPS_PROXY: ${param:httpsProxy}
      NO_PROXY: ${param:noProxy}
    events:
      - sqs:
          arn: !GetAtt HintQueue.Arn
          batchSize: 10
          functionResponseType: ReportBatchItemFailures

  cleanup:
    description: Lists what has no owner, and deletes it when given the dry run's token
    handler: dist/functions/cleanup.handler
    package: { patterns: ['${self:custom.bundles}/cleanup{.cjs,/*}'] }
    role: CleanupRole
    memorySize: 512
    timeout: 900
    environment: *proxy

  inspect:
    description: Answers status, plan and doctor, and never writes
    handler: dist/functions/inspect.handler
    package: { patterns: ['${self:custom.bundles}/inspect{.cjs,/*}'] }
    role: InspectRole
    memorySize: 512
    timeout: 900
    environment: *proxy

resources:
  - ${file(deploy/settings.yml)}
  - ${file(deploy/storage.yml)}
  - ${file(deploy/roles.yml)}
  - ${file(deploy/monitoring.yml)}
