import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { OpenStackTenant } from '../../support/servers.js';
import { Refusal, Router, type Reply, type Request } from '../router.js';
import type { Call } from './call.js';
import type { Timeline } from './timeline.js';

export const REGION = 'RegionOne';
const SECRET = 'lab-password';
const DOMAIN = { id: 'default', name: 'Default' };
/** A user's `member` implies `reader`. Before 2024.2, a credential that names its roles gets only those. */
const ROLES = ['member', 'reader', 'load-balancer_member'];
const AUDITOR_ROLES = ['reader', 'load-balancer_observer'];
const TITLES: Record<number, string> = {
  400: 'Bad Request',
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'Not Found',
  405: 'Method Not Allowed',
};

const hexId = () => randomBytes(16).toString('hex');
const microseconds = (time: number) => new Date(time).toISOString().replace(/\.\d+Z$/, '.000000Z');

const keystoneError = (code: number, message: string) =>
  new Refusal({ status: code, body: { error: { code, title: TITLES[code], message } } });
const unauthorized = (message = 'The request you have made requires authentication.') => keystoneError(401, message);

const named = z.object({ id: z.string().optional(), name: z.string().optional() });
const inDomain = named.extend({ domain: named.optional() });
type Reference = z.infer<typeof inDomain>;

const loginSchema = z.object({
  auth: z.object({
    identity: z.object({
      methods: z.array(z.string()),
      password: z.object({ user: inDomain.extend({ password: z.string().optional() }) }).optional(),
      token: z.object({ id: z.string() }).optional(),
      application_credential: named.extend({ secret: z.string(), user: inDomain.optional() }).optional(),
    }),
    scope: z
      .strictObject({ project: inDomain.optional(), 'OS-TRUST:trust': z.object({ id: z.string() }).optional() })
      .optional(),
  }),
});
type Login = z.infer<typeof loginSchema>['auth'];

const credentialSchema = z.object({
  application_credential: z.object({
    name: z.string(),
    secret: z.string(),
    expires_at: z.string().nullable().default(null),
    roles: z.array(z.object({ name: z.string() })).optional(),
  }),
});
type Credential = z.infer<typeof credentialSchema>['application_credential'] & { id: string };

export interface CatalogEntry {
  type: string;
  name: string;
  url: string;
}

/** Each user has one project of the same name. */
const newTenant = (username: string): OpenStackTenant => ({
  username,
  password: SECRET,
  projectId: hexId(),
  userId: hexId(),
});

export class Keystone {
  /** Those that exist. Each user has them all. */
  roles = ROLES;
  readonly tenant = newTenant('lab');
  readonly otherTenant = newTenant('other');
  private readonly auditor = { ...newTenant('auditor'), projectId: this.tenant.projectId };
  /** They are all `tenant`'s. */
  private readonly credentials: Credential[] = [];
  readonly applicationCredential = this.addCredential({ application_credential: { name: 'lab', secret: SECRET } });
  /** It lets `otherTenant`'s user act in `tenant`'s project. */
  readonly trustId = hexId();
  readonly catalog: CatalogEntry[] = [];
  private readonly tokens = new Map<
    string,
    { tenant: OpenStackTenant; scoped: boolean; roles: string[]; expiresAt: number; description: object }
  >();
  private readonly router = new Router<Request>((status) => keystoneError(status, 'The resource could not be found.'));

  constructor(
    private readonly timeline: Timeline,
    private readonly tokenLifetimeMs: number,
    prefix: string,
  ) {
    const version = ({ url }: Request) => ({
      id: 'v3.14',
      status: 'stable',
      updated: '2020-04-07T00:00:00Z',
      links: [{ rel: 'self', href: `${url.origin}${prefix}/v3/` }],
      'media-types': [{ base: 'application/json', type: 'application/vnd.openstack.identity-v3+json' }],
    });
    this.router.on(`GET ${prefix}`, (request) => ({
      status: 300,
      headers: { location: `${request.url.origin}${prefix}/v3/` },
      body: { versions: { values: [version(request)] } },
    }));
    this.router.on(`GET ${prefix}/v3`, (request) => ({ status: 200, body: { version: version(request) } }));
    this.router.on(`POST ${prefix}/v3/auth/tokens`, (request) => this.logIn(request));
    this.router.on(`GET ${prefix}/v3/auth/tokens`, ({ headers }) => {
      this.liveToken(headers['x-auth-token']);
      const subject = String(headers['x-subject-token']);
      return {
        status: 200,
        headers: { 'x-subject-token': subject },
        body: { token: this.liveToken(subject).description },
      };
    });
    const credentials = `${prefix}/v3/users/:user/application_credentials`;
    const shown = (status: number, { secret: _, ...application_credential }: Credential) => ({
      status,
      body: { application_credential },
    });
    const requireOwner = ({ headers }: Request, userId: string) => {
      if (this.liveToken(headers['x-auth-token']).tenant !== this.tenant || userId !== this.tenant.userId)
        throw keystoneError(403, 'You are not authorized to perform the requested action.');
    };
    this.router.on(`POST ${credentials}`, (request, userId) => {
      requireOwner(request, userId);
      return shown(201, this.addCredential(request.body));
    });
    this.router.on(`GET ${credentials}/:id`, (request, userId, id) => {
      requireOwner(request, userId);
      return shown(200, this.credential(id));
    });
  }

  handle(request: Request): Reply {
    return this.router.dispatch(request.method, request.url.pathname, request);
  }

  /** What the middleware in front of every other service does. */
  authenticate(request: Request): Call {
    const token = this.liveToken(request.headers['x-auth-token']);
    if (!token.scoped) throw keystoneError(403, 'Policy does not allow this request to be performed.');
    return { ...request, projectId: token.tenant.projectId, userId: token.tenant.userId, roles: token.roles };
  }

  revokeTokens(): void {
    this.tokens.clear();
  }

  private addCredential(body: unknown): Credential {
    const credential = { ...credentialSchema.parse(body).application_credential, id: hexId() };
    const unknown = credential.roles?.find(({ name }) => !this.roles.includes(name));
    if (unknown) throw keystoneError(404, `Could not find role: ${unknown.name}.`);
    this.credentials.push(credential);
    return credential;
  }

  private credential(id: string): Credential {
    const found = this.credentials.find((each) => each.id === id);
    if (!found) throw keystoneError(404, `Could not find Application Credential: ${id}.`);
    return found;
  }

  private liveToken(value: unknown) {
    const token = this.tokens.get(String(value));
    if (!token || token.expiresAt <= this.timeline.now()) throw unauthorized();
    return token;
  }

  private logIn(request: Request): Reply {
    const parsed = loginSchema.safeParse(request.body);
    if (!parsed.success) throw keystoneError(400, `Invalid input for field ${parsed.error.issues[0]?.path.join('/')}.`);
    const login = parsed.data.auth;
    const { methods } = login.identity;
    const byCredential = methods.includes('application_credential');
    if (!byCredential && !methods.includes('password') && !methods.includes('token'))
      throw unauthorized('Attempted to authenticate with an unsupported method.');
    const credential = byCredential ? this.checkApplicationCredential(login) : undefined;
    const tenant = credential ? this.tenant : this.checkScope(this.checkUser(login), login);
    const roles = credential?.roles?.map(({ name }) => name) ?? (tenant === this.auditor ? AUDITOR_ROLES : this.roles);
    const scoped = byCredential || login.scope !== undefined;

    const token = `gAAAAA${randomBytes(48).toString('base64url')}`;
    const issuedAt = this.timeline.now();
    const expiresAt = issuedAt + this.tokenLifetimeMs;
    const description = {
      methods,
      user: { domain: DOMAIN, id: tenant.userId, name: tenant.username, password_expires_at: null },
      audit_ids: [randomBytes(16).toString('base64url')],
      expires_at: microseconds(expiresAt),
      issued_at: microseconds(issuedAt),
      ...(scoped && this.describeScope(tenant, roles)),
      ...(credential && { application_credential: { id: credential.id, name: credential.name, restricted: true } }),
    };
    this.tokens.set(token, { tenant, scoped, roles, expiresAt, description });
    return { status: 201, headers: { 'x-subject-token': token }, body: { token: description } };
  }

  private checkScope(user: OpenStackTenant, { scope }: Login): OpenStackTenant {
    const trust = scope?.['OS-TRUST:trust'];
    if (scope?.project && (trust || this.resolve('project', scope.project)?.projectId !== user.projectId))
      throw unauthorized();
    if (!trust) return user;
    if (trust.id !== this.trustId) throw keystoneError(404, `Could not find trust: ${trust.id}.`);
    if (user !== this.otherTenant) throw keystoneError(403, 'User is not a trustee.');
    return this.tenant;
  }

  private checkUser({ identity }: Login): OpenStackTenant {
    if (identity.token) return this.liveToken(identity.token.id).tenant;
    if (!identity.password) throw keystoneError(400, 'Expecting to find password in identity.');
    const tenant = this.resolve('user', identity.password.user);
    if (!tenant || identity.password.user.password !== tenant.password) throw unauthorized();
    return tenant;
  }

  private checkApplicationCredential({ identity, scope }: Login): Credential {
    const credential = identity.application_credential;
    if (!credential?.id && !(credential?.name && credential.user)) {
      throw keystoneError(400, 'Expecting to find id, or name and user, in application credential.');
    }
    const found = credential.id
      ? this.credential(credential.id)
      : this.credentials.find(({ name }) => name === credential.name);
    if (!found || (!credential.id && this.resolve('user', credential.user ?? {}) !== this.tenant)) throw unauthorized();
    if (scope) {
      throw unauthorized(
        'Error authenticating with application credential: Application credentials cannot request a scope.',
      );
    }
    const hasExpired = found.expires_at !== null && Date.parse(`${found.expires_at}Z`) <= this.timeline.now();
    if (credential.secret !== found.secret || hasExpired) throw unauthorized();
    return found;
  }

  private resolve(kind: 'user' | 'project', { id, name, domain }: Reference): OpenStackTenant | undefined {
    const tenants = [this.tenant, this.otherTenant, ...(kind === 'user' ? [this.auditor] : [])];
    if (!id && !name) throw keystoneError(400, `Expecting to find id or name in ${kind}.`);
    if (!name) return tenants.find((tenant) => tenant[`${kind}Id`] === id);
    if (!domain?.id && !domain?.name) throw keystoneError(400, `Expecting to find domain in ${kind}.`);
    const inOurDomain = domain.name ? domain.name.toLowerCase() === 'default' : domain.id === DOMAIN.id;
    return tenants.find(({ username }) => inOurDomain && username === name);
  }

  private describeScope({ projectId, username }: OpenStackTenant, roles: string[]): object {
    return {
      project: { domain: DOMAIN, id: projectId, name: username },
      is_domain: false,
      roles: roles.map((name) => ({ id: hexId(), name })),
      catalog: this.catalog.map(({ type, name, url }) => ({
        id: hexId(),
        type,
        name,
        endpoints: ['internal', 'public'].map((kind) => ({
          id: hexId(),
          interface: kind,
          region_id: REGION,
          region: REGION,
          url,
        })),
      })),
    };
  }
}
