/** A change is filled in, seen before and after, and then made. */
import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Change, Logged, Preview } from '../src/desk/views.js';
import { useAnswer } from './answer.js';
import { call, type Failure } from './api.js';
import { sentence } from './format.js';
import { KeyName, namesIn, showFigure, Table } from './parts.js';

interface Field {
  readonly name: 'amount' | 'for';
  readonly label: string;
  readonly hint: string;
}

interface Form {
  readonly title: string;
  readonly verb: string;
  readonly fields?: readonly Field[];
  readonly isGrave?: true;
}

const LASTS: Field = { name: 'for', label: 'For how long', hint: '1h, 30d, or empty for no end.' };
const units = (label: string, hint: string): Field => ({ name: 'amount', label, hint });

const FORMS: Readonly<Record<string, Form>> = {
  grant: { title: 'Grant more', verb: 'Grant', fields: [units('Amount', 'It ends with this period.')] },
  'add-credit': {
    title: 'Add credit',
    verb: 'Add credit',
    fields: [
      units('Amount', 'It outlasts periods and plans.'),
      { ...LASTS, label: 'Expires after', hint: '90d, or empty for never.' },
    ],
  },
  'revoke-credit': { title: 'Revoke credit', verb: 'Revoke', isGrave: true },
  override: {
    title: 'Override the limit',
    verb: 'Override',
    fields: [units('New limit', 'A number, or “unlimited”.'), LASTS],
  },
  'clear-override': { title: 'Remove the override', verb: 'Remove' },
  ban: { title: 'Ban', verb: 'Ban', fields: [LASTS], isGrave: true },
  unban: { title: 'Lift the ban', verb: 'Lift the ban' },
  unblock: { title: 'Unblock', verb: 'Unblock' },
  reset: { title: 'Reset usage', verb: 'Reset', isGrave: true },
  set: { title: 'Set the value', verb: 'Set', fields: [units('In all', 'What is on the shelf, with what is held.')] },
  'cancel-hold': { title: 'Cancel the hold', verb: 'Cancel the hold', isGrave: true },
  undo: { title: 'Undo a change', verb: 'Undo' },
};

/** `randomUUID` is missing on plain HTTP. */
const newId = (): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36).padStart(7, '0')).join('');

function Outlook({ preview: { what, before, after, warning } }: { preview: Preview }): JSX.Element {
  return (
    <>
      <p>
        <b>
          <bdi>{what}</bdi>
        </b>
      </p>
      <Table label="Before and after" heads={['', 'Before#', 'After#']}>
        {namesIn(before, after).map((name) => (
          <tr key={name}>
            <th scope="row">{name}</th>
            <td class="number">{showFigure(before[name])}</td>
            <td class={before[name] === after[name] ? 'number' : 'number changed'}>{showFigure(after[name])}</td>
          </tr>
        ))}
      </Table>
      {warning && <p class="caution">{warning}</p>}
    </>
  );
}

export function ChangeDialog({ proposed, onClose }: { proposed: Change; onClose(done?: Logged): void }): JSX.Element {
  const { title, verb, fields = [], isGrave } = FORMS[proposed.action] as Form;
  const dialog = useRef<HTMLDialogElement>(null);
  const done = useRef<Logged>();
  // One id for the life of the dialog, so that a second click or a retry changes nothing more.
  const [id] = useState(newId);
  const [typed, setTyped] = useState<Partial<Record<Field['name'] | 'note', string>>>({});
  const [sending, setSending] = useState<true | Failure>();
  const change = {
    ...proposed,
    ...Object.fromEntries(fields.map(({ name }) => [name, typed[name]?.trim() || undefined])),
  };
  const isFilled = !fields.some(({ name }) => name === 'amount' && !typed.amount?.trim());
  const seen = useAnswer<{ preview?: Preview; failure?: Failure }>(isFilled ? JSON.stringify(change) : undefined, () =>
    call<Preview>({ api: 'preview' }, { change }).then(
      (preview) => ({ preview }),
      (failure: Failure) => ({ failure }),
    ),
  );
  const isReady = seen?.preview !== undefined;

  useEffect(() => dialog.current?.showModal(), []);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (!isReady || sending === true) return;
    setSending(true);
    try {
      done.current = await call<Logged>({ api: 'change' }, { id, change, note: typed.note });
      dialog.current?.close();
    } catch (failure) {
      setSending(failure as Failure);
    }
  }

  const input = (name: keyof typeof typed): JSX.InputHTMLAttributes<HTMLInputElement> => ({
    value: typed[name] ?? '',
    autocomplete: 'off',
    onInput: ({ currentTarget: { value } }) => setTyped((before) => ({ ...before, [name]: value })),
  });
  const failure = typeof sending === 'object' ? sending : undefined;
  const isInDoubt = failure?.code === 'STORE_UNAVAILABLE' || failure?.code === 'UNREACHABLE';

  return (
    <dialog
      ref={dialog}
      aria-labelledby="change-title"
      onClose={() => onClose(done.current)}
      onCancel={(event) => sending === true && event.preventDefault()}
    >
      <form onSubmit={submit}>
        <header>
          <h2 id="change-title">{title}</h2>
          <p class="faint">
            <KeyName name={proposed.key} />
            {proposed.name && (
              <>
                {' '}
                · <bdi>{proposed.name}</bdi>
              </>
            )}
          </p>
        </header>
        {fields.length > 0 && (
          <div class="fields">
            {fields.map(({ name, label, hint }) => (
              <div key={name}>
                <label for={name}>{label}</label>
                <input id={name} aria-describedby={`${name}-hint`} maxLength={40} {...input(name)} />
                <small id={`${name}-hint`}>{hint}</small>
              </div>
            ))}
          </div>
        )}
        <div class={seen ? 'outlook' : 'outlook pending'} aria-live="polite">
          {seen?.preview && <Outlook preview={seen.preview} />}
          {seen?.failure && <p class="error">{sentence(seen.failure.message)}</p>}
          {!seen && <p>{isFilled ? 'Reading the figures…' : 'Give an amount to see what changes.'}</p>}
        </div>
        <div>
          <label for="note">Note</label>
          <input id="note" placeholder="Why, or the ticket’s number" maxLength={256} {...input('note')} />
        </div>
        {failure && (
          <p class="error" role="alert">
            {sentence(failure.message)}{' '}
            {isInDoubt && 'It may have been made. Trying again from here cannot make it twice.'}
          </p>
        )}
        <footer>
          <button type="button" disabled={sending === true} onClick={() => dialog.current?.close()}>
            Close
          </button>
          <button type="submit" class={isGrave ? 'grave' : 'primary'} disabled={!isReady || sending === true}>
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
