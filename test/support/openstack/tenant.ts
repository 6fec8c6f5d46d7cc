import type { ApiClient } from '../api-client.js';
import type { OpenStackServer, OpenStackTenant } from '../servers.js';

const ROOTS = { keystone: '/v3', nova: '/v2.1', neutron: '/v2.0', octavia: '/v2/lbaas' };

type Method = Parameters<ApiClient['call']>[0];

/** Someone with a login to OpenStack, other than the product. */
export class Tenant {
  private readonly api: ApiClient;
  private readonly server: OpenStackServer;
  private readonly who: OpenStackTenant;
  private token = '';

  constructor(api: ApiClient, server: OpenStackServer, who: OpenStackTenant) {
    this.api = api;
    this.server = server;
    this.who = who;
  }

  keystone(method: Method, path: string, body?: unknown) {
    return this.call('keystone', method, path, body);
  }

  nova(method: Method, path: string, body?: unknown, microversion?: string) {
    return this.call('nova', method, path, body, microversion ? { 'x-openstack-nova-api-version': microversion } : {});
  }

  neutron(method: Method, path: string, body?: unknown) {
    return this.call('neutron', method, path, body);
  }

  octavia(method: Method, path: string, body?: unknown) {
    return this.call('octavia', method, path, body);
  }

  private async call(service: keyof typeof ROOTS, method: Method, path: string, body: unknown, headers = {}) {
    const send = () =>
      this.api.call(method, this.server.urls[service] + ROOTS[service] + path, body, {
        ...headers,
        'x-auth-token': this.token,
      });
    if (!this.token) await this.logIn();
    return send().catch(async (error: Error) => {
      if (!error.message.includes(': 401 ')) throw error;
      await this.logIn();
      return send();
    });
  }

  private async logIn() {
    const identity = {
      methods: ['password'],
      password: { user: { id: this.who.userId, password: this.who.password } },
    };
    const body = { auth: { identity, scope: { project: { id: this.who.projectId } } } };
    const reply = await this.api.send('POST', `${this.server.urls.keystone}/v3/auth/tokens`, body);
    this.token = String(reply.headers['x-subject-token']);
  }
}
