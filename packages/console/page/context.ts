import { type Context, createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Change, Session } from '../src/desk/views.js';

export interface App extends Session {
  /** Opens the dialog of a change. */
  propose(change: Change): void;
  announce(text: string): void;
}

export const AppContext: Context<App | undefined> = createContext<App | undefined>(undefined);

export const useApp = (): App => useContext(AppContext) as App;
