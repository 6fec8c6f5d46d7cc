// Defaults that AWS has and moto lacks. Upstream's controller crashes or misbehaves without them.
import { actionOf } from '../support/aws/actions.js';

/** moto picks the service from the credential's scope. */
export function signedFor(service: string) {
  return `AWS4-HMAC-SHA256 Credential=testing/20260101/us-east-1/${service}/aws4_request`;
}

export function repairRequest(body: string): string {
  const isMissing = actionOf(body) === 'elbv2:CreateLoadBalancer' && !new URLSearchParams(body).has('Scheme');
  return isMissing ? `${body}&Scheme=internet-facing` : body;
}

/** Resolves to a successful answer as AWS would give it. */
export async function repairAnswer(url: string, body: string, answer: string): Promise<string> {
  const [action, form] = [actionOf(body), new URLSearchParams(body)];
  if (action === 'elb:CreateLoadBalancer') {
    await call(url, {
      Action: 'ConfigureHealthCheck',
      Version: '2012-06-01',
      LoadBalancerName: form.get('LoadBalancerName')!,
      'HealthCheck.Target': `TCP:${form.get('Listeners.member.1.InstancePort')}`,
      'HealthCheck.Interval': '30',
      'HealthCheck.Timeout': '5',
      'HealthCheck.UnhealthyThreshold': '2',
      'HealthCheck.HealthyThreshold': '10',
    });
  }
  if (action === 'elbv2:CreateTargetGroup') {
    await call(url, {
      Action: 'ModifyTargetGroupAttributes',
      Version: '2015-12-01',
      TargetGroupArn: /<TargetGroupArn>(.*?)</.exec(answer)![1]!,
      'Attributes.member.1.Key': 'proxy_protocol_v2.enabled',
      'Attributes.member.1.Value': 'false',
      'Attributes.member.2.Key': 'preserve_client_ip.enabled',
      'Attributes.member.2.Value': 'true',
    });
  }
  if (!action.startsWith('elbv2:')) return answer;
  return (
    answer
      // An NLB's host has another form than a Classic one's.
      .replaceAll('.us-east-1.elb.amazonaws.com', '.elb.us-east-1.amazonaws.com')
      // Only a TLS listener has a policy.
      .replaceAll(/<ListenerArn>.*?<\/DefaultActions>/gs, (listener) =>
        listener.includes('<Protocol>TLS<') ? listener : listener.replace(/<SslPolicy>.*?<\/SslPolicy>/, ''),
      )
  );
}

async function call(url: string, form: Record<string, string>) {
  const headers = { authorization: signedFor('elasticloadbalancing') };
  const reply = await fetch(url, { method: 'POST', headers, body: new URLSearchParams(form) });
  const answer = await reply.text();
  if (!reply.ok) throw new Error(answer);
}
