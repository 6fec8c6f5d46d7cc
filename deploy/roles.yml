# One role per function. A test runs the functions, and fails on any call that their roles do not allow.
Resources:
  WebhookRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: &lambda
        Version: '2012-10-17'
        Statement: [{ Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }]
      Policies:
        - PolicyName: webhook
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - {
                  Effect: Allow,
                  Action: &log [logs:CreateLogStream, logs:PutLogEvents],
                  Resource: !GetAtt WebhookLogGroup.Arn,
                }
              - &sendHints { Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt HintQueue.Arn }
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt MemoryTable.Arn
                Condition: { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': [registry] } }

  CloudEventRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: cloud-event
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - { Effect: Allow, Action: *log, Resource: !GetAtt CloudEventLogGroup.Arn }
              - *sendHints
              - &readFleet
                Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:Query]
                Resource: !GetAtt MemoryTable.Arn
                Condition: { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': [registry, cluster/*] } }

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: sweep
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - { Effect: Allow, Action: *log, Resource: !GetAtt SweepLogGroup.Arn }
              - *sendHints
              - *readFleet

  InspectRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      # A cluster's role can trust this path, which only the three roles that reach clouds have.
      Path: &reachesClouds /outrigger/${sls:stage}/
      ManagedPolicyArns: &joinVpc !If
        - InVpc
        - [!Sub 'arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole']
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: inspect
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - { Effect: Allow, Action: *log, Resource: !GetAtt InspectLogGroup.Arn }
              - &readMemory {
                  Effect: Allow,
                  Action: [dynamodb:GetItem, dynamodb:Query],
                  Resource: !GetAtt MemoryTable.Arn,
                }
              - &readCredentials
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:outrigger/${sls:stage}/*
              # No function has load balancing rights of its own: an AWS cluster names a role in RoleARN.
              # The tag keeps them out of roles that trust this whole account.
              - &assumeClusterRoles
                Effect: Allow
                Action: sts:AssumeRole
                Resource: !Sub arn:${AWS::Partition}:iam::*:role/*
                Condition: { StringEquals: { 'iam:ResourceTag/outrigger': 'true' } }
              # For an Azure cluster's useAwsWebIdentity. The call names no resource, so the audience limits it.
              - &vouchToAzure
                Effect: Allow
                Action: sts:GetWebIdentityToken
                Resource: '*'
                Condition: { 'ForAllValues:StringLike': { 'sts:IdentityTokenAudience': [api://AzureADTokenExchange] } }

  CleanupRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Path: *reachesClouds
      ManagedPolicyArns: *joinVpc
      Policies:
        - PolicyName: cleanup
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - { Effect: Allow, Action: *log, Resource: !GetAtt CleanupLogGroup.Arn }
              - *readMemory
              - *readCredentials
              - *assumeClusterRoles
              - *vouchToAzure
              # Only people change the registry.
              - &writeMemory
                Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !GetAtt MemoryTable.Arn
                Condition:
                  { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': [cluster/*, ledger/*, account/*, history/*] } }

  ReconcileRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Path: *reachesClouds
      ManagedPolicyArns: *joinVpc
      Policies:
        - PolicyName: reconcile
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - { Effect: Allow, Action: *log, Resource: !GetAtt ReconcileLogGroup.Arn }
              - *readMemory
              - *readCredentials
              - *assumeClusterRoles
              - *vouchToAzure
              - *writeMemory
              - *sendHints
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt HintQueue.Arn
